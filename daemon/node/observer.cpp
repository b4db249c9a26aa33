#include <utility>

#include "daemon/drift/monitor.hpp"
#include "daemon/node/chores.hpp"
#include "daemon/node/scheduler.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/store/current.hpp"

namespace mcd::node {
namespace {

using namespace std::chrono_literals;

// Returns the config that the node matches, if it does.
std::string observe_once(const host::Machine& machine, engine::ControlPlane& control_plane, drift::Monitor& drift) {
  const auto cluster = control_plane.facts();
  // While upstream updates the node, the disk is a mix by design.
  if (!cluster || cluster->state == lifecycle::NodeState::working) return "";
  std::optional<plan::Target> current;
  const bool is_recorded = !is_new_node(machine.root()) && machine.root().exists(paths::current_config);
  if (const auto& name = cluster->current; !is_recorded && !name.config.empty()) {
    const auto fetched = control_plane.config(name.config);
    if (!fetched.value) return "";
    current = plan::Target{config_named(machine.root(), name.config, *fetched.value, engine::Chores::Missing::is_held),
                           name.image};
  }
  const auto lock = machine.lock_shared(std::nullopt);
  if (!current) current = store::load_current(machine.root());
  if (!current) return "";
  const auto findings = drift.check(*current, plan::Check::paths_and_os);
  drift.publish(*current, findings);
  return findings.empty() ? current->config->name : "";
}

}  // namespace

void observe_node(const host::Machine& machine, engine::ControlPlane& control_plane, metrics::Metrics& metrics,
                  bool strict) {
  const auto watch = make_watch(machine, drift::Watch::Writers::in_memory);
  drift::Monitor drift(machine.parts(), *watch, control_plane.events(), metrics, strict);
  std::string last_match;
  std::string last_error;
  while (true) {
    watch->forget_news();
    const auto seen = control_plane.changes();
    std::optional<loop::Duration> retry;
    try {
      const auto match = observe_once(machine, control_plane, drift);
      if (std::exchange(last_match, match) != match && !match.empty()) log::info("the node matches " + match);
      last_error.clear();
    } catch (const std::exception& error) {
      retry = 1min;
      control_plane.forget_answers();
      if (std::exchange(last_error, error.what()) != error.what()) {
        log::error(error.what());
        control_plane.events().warning("OnDiskStateValidationFailed", error.what());
      }
    }
    loop::wait([&] { return watch->has_changed() || control_plane.changes() != seen; }, retry);
  }
}

}  // namespace mcd::node
