#pragma once

#include <string>
#include <string_view>

namespace mcd::rendering {

// Standard alphabet with padding. Throws ConfigError with the bare cause.
std::string decode_base64(std::string_view text);
std::string encode_base64(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);

}  // namespace mcd::rendering
