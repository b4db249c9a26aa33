#pragma once

#include <optional>

#include "daemon/cluster/events.hpp"
#include "daemon/cluster/metrics.hpp"
#include "daemon/cluster/node_view.hpp"
#include "daemon/state/machine.hpp"

// What upstream's daemon does to a host apart from configs. A failure here is logged, and degrades nothing.
namespace mcd::cluster {

// The process ID of upstream's daemon, when it runs on this host.
std::optional<int> find_upstream_daemon(const fsops::Root& root);

// Says why in the log, in an event and in systemd's status line. Throws loop::Stopped.
void wait_for_upstream_to_end(const fsops::Root& root, Api& api, Events& events);
// So that this program is not taken for upstream's where it is installed under that name.
void name_this_process();

// Once in each process: clears what provisioning left, and tunes ostree on a control plane.
void prepare_host(const state::Machine& machine, const NodeView& node);

// Once the booted OS has validated: the deployment before it is no longer needed.
void accept_boot(const state::Machine& machine, Metrics& metrics, const std::string& node_name);

}  // namespace mcd::cluster
