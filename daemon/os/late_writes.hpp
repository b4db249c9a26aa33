#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::os {

struct BroughtBack {
  std::size_t changed = 0;          // Paths.
  std::vector<std::string> failed;  // Likewise. The log has the causes.
};

// Each deployment has its own /etc. This does in the live one what was done in that of a deployment which the node has
// left again, unless the live path was written later still. It can be repeated.
BroughtBack bring_back_writes(const fsops::Root& left, const fsops::Root& live);

}  // namespace mcd::os
