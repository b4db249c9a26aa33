#pragma once

#include <string>

#include "daemon/plan/boot_hazards.hpp"
#include "fsops/root.hpp"

// A pod does not start when the kubelet is broken, and the host may have no agent, or another release of it. So the
// process that commits an update leaves a copy of itself on the host, with two units: one recovers early in each boot,
// and one judges the trial. Nothing requires either, and both are skipped unless an update is unfinished.
namespace mcd::host {

using plan::boot_recovery_unit;
using plan::trial_unit;

// A mask is an administrator's way to turn one of them off.
bool is_masked(const fsops::Root& root, const std::string& unit);

// Writes only what differs. No drop-in that the plan brings for all services will apply to these two, or to the
// one that reboots.
void leave_boot_units(const fsops::Root& root, const plan::Plan& plan);

// For a fast reboot: it runs `finish-reboot` as the host shuts down. Throws if the host could not run that.
void start_shutdown_unit(const fsops::Root& root);

}  // namespace mcd::host
