#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"

namespace mcd::drift {

// The physical paths at which a change can alter the result of a validation.
struct WatchedPaths {
  // A path that ends in "/" is a directory of units, in which only the entries that bear on `units` count.
  std::set<std::string> paths;
  std::set<std::string> directories;  // Those of `paths` that should be directories.
  std::set<std::string> units;

  // Whether an event for that entry of a directory counts. A link is followed only when the entry `is_new`.
  bool includes(const fsops::Root& root, const std::string& directory, const std::string& name, bool is_new) const;
  // Those of `paths` that are beneath a directory, at any depth.
  std::vector<std::string> beneath(const std::string& directory) const;
  // Every directory above any of `paths`.
  std::set<std::string> parents() const;
};

// The paths of a validation, and the `records` that say what the node is at.
WatchedPaths paths_to_watch(const fsops::Root& root, const plan::Plan& validation, std::set<std::string> records);

}  // namespace mcd::drift
