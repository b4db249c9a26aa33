#pragma once

#include <set>
#include <string>

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

// Throws Unreconcilable, "can't reconcile config <old> with <new>: ...", with every cause. With no `current`, only
// what `wanted` can never do is refused. `storage_overrides` holds any of "Disks", "FileSystems" and "Raid".
void check_reconcilable(const MachineConfig* current, const MachineConfig& wanted,
                        const std::set<std::string>& storage_overrides = {});

}  // namespace mcd::rendering
