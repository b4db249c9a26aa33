#pragma once

#include <string>

#include "daemon/cluster/api.hpp"
#include "daemon/cluster/events.hpp"
#include "daemon/cluster/metrics.hpp"
#include "daemon/state/machine.hpp"

namespace mcd::control {

struct DaemonOptions {
  std::string payload_version;
  bool strict = false;
};

// Each runs until a stop is requested, and then throws loop::Stopped at a safe point.

// Keeps the node at the cluster's desiredConfig.
[[noreturn]] void manage_node(const state::Machine& machine, cluster::Api& api, cluster::Events& events,
                              cluster::Metrics& metrics, const DaemonOptions& options);

// Reports drift in events and metrics. Writes nothing to the node, and no annotation.
[[noreturn]] void observe_node(const state::Machine& machine, cluster::Api& api, cluster::Events& events,
                               cluster::Metrics& metrics, const DaemonOptions& options);

}  // namespace mcd::control
