#pragma once

#include <set>
#include <string>

#include "daemon/sources/local/tools.hpp"

namespace mcd::local {

struct Revision {
  std::string path;  // Where the path that was asked for is in it.
  // The files and folders that git ignores in the work tree, from its top.
  std::set<std::string> ignored;
  // Those that the revision is given too, as they are no part of the change. It may have its own of the others.
  std::set<std::string> shared;
};

// Lays a git revision of the repository that holds `path` out in the folder. What the work tree has unchanged is only a
// link to it, so the cost is that of the change.
Revision check_out(const std::string& revision, const std::string& path, const ScratchFolder& into);

}  // namespace mcd::local
