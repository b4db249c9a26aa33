#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>

#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t longest_word = 5;
constexpr std::size_t longest_number = 80;

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

std::optional<std::int64_t> integer_in(std::string_view digits) {
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    const char prefix = static_cast<char>(digits[1] | 0x20);
    base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : 8;
    if (base != 8 || prefix == 'o') digits.remove_prefix(2);
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc{} || end != digits.data() + digits.size() || digits[0] == '-') return std::nullopt;
  return value;
}

std::optional<Value> number_in(std::string_view text) {
  const int sign = text[0] == '-' ? -1 : 1;
  if (text[0] == '-' || text[0] == '+') text.remove_prefix(1);
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  std::string digits(text);
  std::erase(digits, '_');
  if (const auto integer = integer_in(digits)) return make_number(sign * *integer);
  // Kubernetes reads a mistyped octal such as 0648 as decimal. As a string it is refused wherever a number belongs.
  if (digits[0] == '0' && digits.find_first_not_of("0123456789") == std::string::npos) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return make_real(sign * value);
}

}  // namespace

Value resolve_plain_scalar(std::string_view text) {
  if (text.size() > longest_number) return make_text(text);
  if (text.size() <= longest_word) {
    if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return {};
    if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"}))
      return make_flag(true);
    if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"}))
      return make_flag(false);
  }
  if (auto number = number_in(text)) return std::move(*number);
  return make_text(text);
}

}  // namespace mcd::rendering
