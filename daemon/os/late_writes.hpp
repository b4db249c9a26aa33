#pragma once

#include <cstddef>

#include "fsops/root.hpp"

namespace mcd::os {

// Each deployment has its own /etc. This does in the live one what was done in that of a deployment which the node has
// left again, unless the live path was written later still. It can be repeated. Returns how many paths it changed.
std::size_t bring_back_writes(const fsops::Root& left, const fsops::Root& live);

}  // namespace mcd::os
