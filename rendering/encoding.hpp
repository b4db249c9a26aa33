#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace mcd::rendering {

// Standard alphabet with padding. Throws ConfigError with the bare cause.
std::string decode_base64(std::string_view text);
std::string encode_base64(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);
std::string sha512_hex(std::string_view bytes);

std::string gzipped(std::string_view bytes);
// Every member of a gzip stream, or nothing when they exceed `limit` bytes. Throws ConfigError with the bare cause.
std::optional<std::string> gunzip(std::string_view compressed, std::size_t limit);

}  // namespace mcd::rendering
