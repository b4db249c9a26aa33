#include "daemon/runtime/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <ctime>
#include <map>

namespace mcd::text {
std::string quoted(std::string_view bytes) { return '"' + printable(bytes) + '"'; }

std::string shell_word(const std::string& word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-@+:,=";
  if (word.find_first_not_of(plain) == std::string::npos) return word;
  std::string result = "'";
  for (const char c : word) result += c == '\'' ? "'\\''" : std::string(1, c);
  return result + "'";
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    pieces.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), pieces.back().size() + 1));
  }
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string result;
  for (const auto& piece : pieces) {
    if (&piece != &pieces.front()) result += separator;
    result += piece;
  }
  return result;
}

std::string octal(std::uint32_t mode) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), "%04o", mode);
  return digits.data();
}

std::string duration(std::chrono::milliseconds length) {
  for (const auto& [unit, name] : {std::pair(3'600'000, "h"), std::pair(60'000, "m"), std::pair(1000, "s")}) {
    if (length.count() >= unit && length.count() % unit == 0) return std::to_string(length.count() / unit) + name;
  }
  return std::to_string(length.count()) + "ms";
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view written) {
  static const std::map<std::string_view, std::int64_t> units{
      {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
  const auto* end = written.data() + written.size();
  std::uint32_t count = 0;
  const auto [suffix, error] = std::from_chars(written.data(), end, count);
  const auto unit = units.find({suffix, end});
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  return std::chrono::milliseconds(count * unit->second);
}

std::string timestamp(std::int64_t unix_seconds) {
  const std::time_t time = unix_seconds;
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

}  // namespace mcd::text
