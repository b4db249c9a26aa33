#pragma once

#include "daemon/host/machine.hpp"

namespace mcd::engine {

// All that the intent takes on this node: the paths, the OS and the actions. Writes nothing. Throws
// rendering::Unreconcilable or ConfigError for a config that cannot be applied.
plan::Plan make_plan(const host::Parts& node, const plan::Target& target, const plan::Intent& intent);

}  // namespace mcd::engine
