#include "rendering/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace mcd::rendering {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

// C0 and C1 controls, line separators, and the marks that reorder text on a terminal.
bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

// The length of the first character, or 0 when it is invalid or a control.
std::size_t printable_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return is_control(lead) ? 0 : 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (bytes.size() < length) return 0;
  char32_t c = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if (!is_continuation(byte)) return 0;
    c = c << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0x80, 0x800, 0x10000};
  const bool valid = c >= smallest.at(length) && c <= 0x10FFFF && (c < 0xD800 || c > 0xDFFF);
  return valid && !is_control(c) ? length : 0;
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string result;
  while (!bytes.empty()) {
    const auto length = printable_length(bytes);
    if (length > 0) {
      result += bytes.substr(0, length);
    } else if (bytes.front() == '\n') {
      result += "\\n";
    } else {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", static_cast<unsigned char>(bytes.front()));
      result += escape.data();
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string truncated(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  const auto ellipsis = std::string_view("...").substr(0, limit);
  auto end = limit - ellipsis.size();
  while (end > 0 && is_continuation(text[end])) --end;
  return std::string(text.substr(0, end)).append(ellipsis);
}

std::string escaped(std::string_view name) {
  constexpr std::size_t longest_name = 300;
  // Every key of a document passes through here.
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (name.size() <= longest_name && std::ranges::all_of(name, is_plain)) return std::string(name);
  return truncated(printable(name.substr(0, 2 * longest_name)), longest_name);
}

std::string in_quotes(std::string_view name) { return '"' + escaped(name) + '"'; }

std::string key_in_quotes(std::string_view key) {
  constexpr std::size_t longest_key = 40;
  const bool is_name = key.size() <= longest_key && key.find_first_of("= :/$@+\"'") == std::string_view::npos;
  return is_name ? in_quotes(key) : fmt::format("of {} bytes (withheld, as it may be content)", key.size());
}

std::size_t line_at(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return std::ranges::count(before, '\n') + 1;
}

}  // namespace mcd::rendering
