#pragma once

#include <string_view>

namespace mcd::secrets {

// By its name and its content, whatever its mode is. When in doubt, a file is secret.
bool is_secret_file(std::string_view path, std::string_view content);

}  // namespace mcd::secrets
