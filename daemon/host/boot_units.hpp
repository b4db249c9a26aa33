#pragma once

#include <string>

#include "fsops/root.hpp"

// A pod does not start when the kubelet is broken, and the host may have no agent, or another release of it. So the
// process that commits an update leaves a copy of itself on the host, with two units: one recovers early in each boot,
// and one judges the trial. Nothing requires either, and both are skipped unless an update is unfinished.
namespace mcd::host {

inline const std::string boot_recovery_unit = "mcd-agent-boot-recover.service";
inline const std::string trial_unit = "mcd-agent-trial.service";

// A mask is an administrator's way to turn one of them off.
bool is_masked(const fsops::Root& root, const std::string& unit);

// Writes only what differs.
void leave_boot_units(const fsops::Root& root);

}  // namespace mcd::host
