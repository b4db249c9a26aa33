#pragma once

#include <optional>
#include <set>
#include <string>

#include "daemon/state/machine.hpp"
#include "daemon/state/plan.hpp"

namespace mcd::state {

struct UpdateOptions {
  rendering::DisruptionPolicy policy = rendering::default_disruption_policy();

  // Actions follow from the two configs alone, as upstream's do, so that putting tolerated drift right reboots nothing.
  bool in_cluster = false;
  bool force_reboot = false;
  bool skip_os = false;
};

// These write nothing. They throw rendering::Unreconcilable or ConfigError for a config that cannot be applied.

// Everything that it takes to bring the node to the target.
Plan plan_update(const Machine& machine, const Target& target, const UpdateOptions& options = {});
// Puts the given paths of the current config right, and nothing else.
Plan plan_repair(const Machine& machine, const Target& current, const std::set<std::string>& paths);
// Makes `target` the current config, for a node that holds it already.
Plan plan_adoption(const Machine& machine, const Target& target);
// As an adoption that also brings the OS there from `from`.
Plan plan_os_update(const Machine& machine, const Target& target, const rendering::OsSpec& from);
// Lays a config over the node, as upstream's --once-from does: nothing is given up, and a config that is current stays
// so.
Plan plan_addition(const Machine& machine, const Target& target, bool force_reboot);
// As an addition that becomes the current config, and whose every change needs a reboot.
Plan plan_first_boot(const Machine& machine, const Target& target);

// As rendering::actions_for, knowing that the drift policy file needs none.
std::vector<rendering::Action> actions_after(const std::vector<rendering::Change>& changes,
                                             rendering::DisruptionPolicy policy);

bool has_action(const std::vector<rendering::Action>& actions, rendering::Action::Type type);

}  // namespace mcd::state
