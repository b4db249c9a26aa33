#include <algorithm>

#include "daemon/cluster/configs.hpp"
#include "daemon/cluster/drift_monitor.hpp"
#include "daemon/cluster/node_daemon.hpp"
#include "daemon/host/log.hpp"

namespace mcd::cluster {
namespace {

using namespace std::chrono_literals;

void observe_once(const state::Machine& machine, Api& api, DriftMonitor& drift, const NodeView& node) {
  // While upstream updates the node, the disk is a mix by design.
  if (node.annotation("state") == "Working") return;
  auto current = state::load_current(machine.root());
  if (!current && current_of(node).config.empty()) return;
  if (!current) current = fetch_target(api, machine.root(), current_of(node));
  const auto findings = drift.check(*current, state::Check::paths_and_os);
  drift.publish(*current, findings);
  if (findings.empty()) log::info("the node matches " + current->config->name);
}

}  // namespace

void observe_node(const state::Machine& machine, Api& api, Metrics& metrics, const DaemonOptions& options) {
  Events events(api);
  DriftMonitor drift(machine, events, metrics, options.strict);
  std::string last_error;
  while (true) {
    drift.forget_news();
    const auto seen = api.node_changes();
    std::optional<loop::Duration> retry;
    try {
      if (const auto node = api.node()) observe_once(machine, api, drift, *node);
      last_error.clear();
    } catch (const loop::Stopped&) {
      throw;
    } catch (const std::exception& error) {
      retry = 1min;
      if (std::exchange(last_error, error.what()) != error.what()) {
        log::error(error.what());
        events.warning("OnDiskStateValidationFailed", error.what());
      }
    }
    loop::run_until([&] { return loop::stop_requested() || drift.has_news() || api.node_changes() != seen; }, retry);
    if (loop::stop_requested()) {
      events.flush(3s);
      throw loop::Stopped();
    }
    drift.let_settle();
  }
}

}  // namespace mcd::cluster
