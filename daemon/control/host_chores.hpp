#pragma once

#include <string>

#include "daemon/cluster/metrics.hpp"
#include "daemon/cluster/node_view.hpp"
#include "daemon/state/machine.hpp"

// What upstream's daemon does to a host apart from configs. A failure here is logged, and degrades nothing.
namespace mcd::control {

// Once in each process: clears what provisioning left, and tunes ostree on a control plane.
void prepare_host(const state::Machine& machine, const cluster::NodeView& node);

// Once the booted OS has validated: the deployment before it is no longer needed.
void accept_boot(const state::Machine& machine, cluster::Metrics& metrics, const std::string& node_name);

}  // namespace mcd::control
