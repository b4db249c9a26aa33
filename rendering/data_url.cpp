#include "rendering/data_url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "rendering/encoding.hpp"
#include "rendering/error.hpp"

namespace mcd::rendering {
namespace {

using CharacterSet = std::array<bool, 256>;

constexpr CharacterSet visible_ascii_except(std::string_view excluded) {
  CharacterSet set{};
  for (int character = '!'; character <= '~'; ++character) set[character] = true;
  for (const char character : excluded) set[character] = false;
  return set;
}

constexpr CharacterSet payload_characters = visible_ascii_except("<>#\"{}|\\^[]`%");
constexpr CharacterSet token_characters = visible_ascii_except("()<>@,;:\\\"/[]?=");

// -1 for what is no hex digit.
constexpr auto hex_values = [] {
  std::array<std::int8_t, 256> table{};
  table.fill(-1);
  for (std::int8_t value = 0; value < 16; ++value) {
    table["0123456789abcdef"[value]] = table["0123456789ABCDEF"[value]] = value;
  }
  return table;
}();

// Negative unless both are hex digits.
int hex_pair(unsigned char high, unsigned char low) { return hex_values[high] * 16 | hex_values[low]; }

bool skip(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

bool skip_token(std::string_view& rest) {
  const std::size_t size = rest.size();
  while (!rest.empty() && token_characters[static_cast<unsigned char>(rest.front())]) rest.remove_prefix(1);
  return rest.size() != size;
}

bool skip_value(std::string_view& rest) {
  if (!skip(rest, "\"")) return skip_token(rest);
  while (!rest.empty() && rest.front() != '"') rest.remove_prefix(rest.front() == '\\' && rest.size() > 1 ? 2 : 1);
  return skip(rest, "\"");
}

bool skip_media_type(std::string_view& rest) {
  if (rest.starts_with(';') || rest.starts_with(',')) return true;
  constexpr std::array types = {"text", "image", "audio", "video", "application", "message", "multipart", "x-", "X-"};
  return std::ranges::any_of(types, [&](const char* type) { return rest.starts_with(type); }) && skip_token(rest) &&
         skip(rest, "/") && skip_token(rest);
}

std::string percent_decoded(std::string_view payload) {
  std::string bytes(payload.size(), '\0');
  char* out = bytes.data();
  const char* const end = payload.data() + payload.size();
  for (const char* in = payload.data(); in != end; ++in) {
    int byte = static_cast<unsigned char>(*in);
    if (!payload_characters[byte]) {
      byte = byte == '%' && end - in >= 3 ? hex_pair(in[1], in[2]) : -1;
      if (byte < 0) {
        throw ConfigError(fmt::format("invalid data URL: character {} of the payload{}", in - payload.data() + 1,
                                      *in == '%' ? " is a % without two hex digits; write % itself as %25"
                                                 : " must be percent-encoded; or use data:;base64,"));
      }
      in += 2;
    }
    *out++ = static_cast<char>(byte);
  }
  bytes.resize(out - bytes.data());
  bytes.shrink_to_fit();
  return bytes;
}

}  // namespace

std::string decode_data_url(std::string_view url) {
  if (!skip(url, "data:")) {
    throw ConfigError(
        "not a data: URL; remote sources are not supported on a cluster's nodes, so embed the contents as "
        "data:;base64,...");
  }
  bool valid = skip_media_type(url);
  while (valid) {
    if (skip(url, ";base64,")) return decode_base64(url);
    if (skip(url, ",")) return percent_decoded(url);
    valid = skip(url, ";") && skip_token(url) && skip(url, "=") && skip_value(url);
  }
  throw ConfigError("invalid data URL: expected data:[type/subtype][;name=value][;base64],payload");
}

}  // namespace mcd::rendering
