#pragma once

#include <vector>

#include "rendering/change.hpp"
#include "rendering/machine_config.hpp"

namespace mcd::lint {

// What machine-config-daemon takes for a change. It compares how two configs are spelled, so it finds more than the
// agent does: another encoding, a default that is written out, or the same extensions in another order.
std::vector<rendering::Change> changes_to_upstream(const rendering::MachineConfig& from,
                                                   const rendering::MachineConfig& to);

}  // namespace mcd::lint
