#pragma once

#include <optional>
#include <string>

#include "daemon/plan/reboots.hpp"
#include "fsops/root.hpp"

// A running host's three ways to reboot. Failures throw std::runtime_error.
namespace mcd::host {

// Completes "no kexec, as ...". Changes nothing.
std::optional<std::string> obstacle_to(const fsops::Root& root, plan::RebootMethod method);
// Returns once it is queued.
void reboot(const fsops::Root& root, plan::RebootMethod method, const std::string& why);

// The reboot that systemd is carrying out, if any.
std::optional<plan::RebootMethod> reboot_under_way(const fsops::Root& root);
// Its last step, once ostree has finalized the deployment. If this throws, the reboot must become a full one.
void finish_reboot(const fsops::Root& root, plan::RebootMethod method);

}  // namespace mcd::host
