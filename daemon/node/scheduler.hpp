#pragma once

#include "daemon/engine/command.hpp"
#include "daemon/engine/control_plane.hpp"
#include "daemon/metrics/metrics.hpp"

// Runs the engine on a real node, with the real clock and the event loop.
namespace mcd::node {

// The machine must outlive it.
engine::Environment environment_of(const host::Machine& machine, const health::Outside& outside);

// Until its end. Throws its failure.
void run_errand(engine::Command& command);

// These two run until a stop is requested, and then throw loop::Stopped at a safe point. `strict` makes every
// difference degrade the node.

// What the daemon does beside its updates, for as long as upstream's daemon is not on the node.
struct Sidelines {
  std::function<void()> tasks;                           // They run after each event.
  std::function<std::shared_ptr<void>()> serve_metrics;  // Until its result is dropped.
};

// Keeps the node at the config that the control plane wants.
[[noreturn]] void manage_node(const host::Machine& machine, engine::ControlPlane& control_plane,
                              metrics::Metrics& metrics, const Sidelines& sidelines, const health::Outside& outside,
                              bool strict);
// Reports drift in events and metrics. Writes nothing to the node, and sends no message.
[[noreturn]] void observe_node(const host::Machine& machine, engine::ControlPlane& control_plane,
                               metrics::Metrics& metrics, bool strict);

// Two daemons must never manage one node. Says why it waits in the log, in an event and in systemd's status line.
void wait_for_upstream_to_end(const host::Machine& machine, engine::ControlPlane& control_plane);

}  // namespace mcd::node
