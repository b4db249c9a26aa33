#pragma once

#include <string>
#include <string_view>

namespace mcd::rendering {

// The bytes of `data:[type/subtype][;name=value]...[;base64],payload`. Throws ConfigError with the bare cause.
std::string decode_data_url(std::string_view url);

}  // namespace mcd::rendering
