#pragma once

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

// Whether it is a pool's whole config, by its name or by the controller's mark.
bool is_rendered(const MachineConfig& config);

// For a config that a cluster hands a node. The controller renders none without an Ignition config, and following one
// would remove every file. Throws ConfigError.
void require_ignition(const MachineConfig& config);

// A node gives up whatever its new config lacks. Throws ConfigError, naming --with and --force, when `wanted` is
// evidently no new version of `current`, but a part of a config or an unrelated one.
void refuse_part_for_whole(const MachineConfig& current, const MachineConfig& wanted);

}  // namespace mcd::rendering
