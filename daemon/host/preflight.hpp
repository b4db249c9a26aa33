#pragma once

#include <vector>

#include "daemon/plan/boot_hazards.hpp"
#include "fsops/root.hpp"

namespace mcd::host {

// Has the host's own systemd-analyze and quadlet generator judge a copy of the units, in /run, with the plan applied.
std::vector<plan::Hazard> find_boot_hazards(const fsops::Root& root, const plan::Plan& plan);

}  // namespace mcd::host
