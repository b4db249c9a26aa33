#pragma once

#include <vector>

#include "daemon/plan/plan.hpp"
#include "daemon/update/edits.hpp"
#include "daemon/update/machine.hpp"

// What can fail before an update disturbs the node.
namespace mcd::update {

// Throws for all that could stop the plan's transaction and is known beforehand, such as a full or read-only mount.
// Writes nothing.
// Returns the copies that the update would make.
std::vector<KeptEdit> check_feasible(const Machine& machine, const plan::Plan& plan);

// Fetches the plan's OS. A failure is only a warning when the plan's own files may mend it, as a new mirror does:
// staging then fetches with those in place, and takes them back if that fails too. Its waits are safe points.
void download_os(const Machine& machine, const plan::Plan& plan);

}  // namespace mcd::update
