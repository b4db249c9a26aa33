#pragma once

#include <optional>
#include <string>

#include "daemon/engine/chores.hpp"
#include "daemon/host/machine.hpp"
#include "daemon/metrics/metrics.hpp"
#include "fsops/root.hpp"

namespace mcd::node {

// The machine and the metrics must outlive it.
std::unique_ptr<engine::Chores> make_chores(const host::Machine& machine, metrics::Metrics& metrics);

// As engine::Chores::config.
plan::Config config_named(const fsops::Root& root, const std::string& name, const std::optional<std::string>& bytes,
                          engine::Chores::Missing missing);

// Until a node has first validated or started an update, provisioning's annotations are still on its disk.
bool is_new_node(const fsops::Root& root);

// Logs what a support case first asks about the host: its OS, where it came from, its last boots and its failed units.
// What cannot be had in a few seconds is left out. Its waits are safe points.
void log_host_state(const host::Machine& machine);

}  // namespace mcd::node
