#pragma once

#include <string>

#include "daemon/sources/local/tools.hpp"

namespace mcd::local {

// Lays a git revision of the repository that holds `path` out in the folder, and returns where `path` is there. What
// the work tree has unchanged is only a link to it, so the cost is that of the change.
std::string check_out(const std::string& revision, const std::string& path, const ScratchFolder& into);

}  // namespace mcd::local
