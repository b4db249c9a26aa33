#pragma once

#include "daemon/control/pacer.hpp"
#include "daemon/state/machine.hpp"

// That a pod runs shows that the kubelet works in this boot. A service of the host has to ask the Node's status.
namespace mcd::control {

// Also when it has never reported, or the boot is unknown.
bool kubelet_has_reported(const state::Machine& machine, const cluster::Api& api);
// Throws after 10 minutes.
void await_kubelet(const state::Machine& machine, const cluster::Api& api, Pacer& pacer);

}  // namespace mcd::control
