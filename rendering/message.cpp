#include "rendering/message.hpp"

#include <algorithm>

namespace mcd::rendering {
namespace {

constexpr std::size_t longest_name = 300;

// The bytes of a character that moves the cursor or reorders text: C0, DEL, C1, line separators and bidi overrides.
std::size_t control_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0; };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return 1;
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return 2;
  if (byte(0) == 0xe2 && byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae) return 3;
  if (byte(0) == 0xe2 && byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9) return 3;
  return 0;
}

}  // namespace

std::string escaped(std::string_view name) {
  std::string out;
  while (!name.empty()) {
    const bool starts_character = (name.front() & 0xc0) != 0x80;
    if (out.size() >= longest_name && starts_character) return out + "...";
    const std::size_t length = control_length(name);
    if (length == 0) out += name.front();
    for (const unsigned char byte : name.substr(0, length)) {
      constexpr std::string_view digits = "0123456789abcdef";
      out += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
    }
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::string in_quotes(std::string_view name) { return '"' + escaped(name) + '"'; }

std::string line_at(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return "line " + std::to_string(std::count(before.begin(), before.end(), '\n') + 1);
}

}  // namespace mcd::rendering
