#pragma once

#include <string_view>
#include <vector>

namespace mcd::secrets {

// The passwords in a table: in the rows of a well-known one, or under a heading that names a secret.
std::vector<std::string_view> credentials_in_tables(const std::vector<std::string_view>& lines);

}  // namespace mcd::secrets
