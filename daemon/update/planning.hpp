#pragma once

#include <optional>
#include <set>
#include <string>

#include "daemon/plan/plan.hpp"
#include "daemon/update/machine.hpp"

namespace mcd::update {

// What a plan does with a pull secret or a private key that it would add to an OS image.
enum class ImageSecrets { refuse, build_in };

struct UpdateOptions {
  rendering::DisruptionPolicy policy = rendering::default_disruption_policy();

  // Actions follow from the two configs alone, as upstream's do, so that putting tolerated drift right reboots nothing.
  bool in_cluster = false;
  bool force_reboot = false;
  bool skip_os = false;
  bool goes_back = false;  // To the config that a failed update started from, which is never refused for its flaws.
  std::optional<plan::TrialTerms> trial;
  ImageSecrets image_secrets = ImageSecrets::refuse;
};

// What a repair does with a path that a newer OS image has changed, and that it does not name.
enum class ImageChanges { revert, spare };

// These write nothing. They throw rendering::Unreconcilable or ConfigError for a config that cannot be applied.

// Everything that it takes to bring the node to the target.
plan::Plan plan_update(const Machine& machine, const plan::Target& target, const UpdateOptions& options = {});
// Puts the given paths of the current config right, and nothing else.
plan::Plan plan_repair(const Machine& machine, const plan::Target& current, const std::set<std::string>& paths,
                       ImageChanges image_changes = ImageChanges::revert);
// Makes `target` the current config, for a node that holds it already.
plan::Plan plan_adoption(const Machine& machine, const plan::Target& target);
// As an adoption that also does the rest of someone else's update from `from`, which is null when it is not known: the
// OS, and with a `policy` the actions too.
plan::Plan plan_rest_of_update(const Machine& machine, const plan::Target& target, const plan::Config& from,
                               const rendering::DisruptionPolicy* policy);
// Lays a config over the node, as upstream's --once-from does: nothing is given up, and a config that is current stays
// so.
plan::Plan plan_addition(const Machine& machine, const plan::Target& target, bool force_reboot);
// As an addition that becomes the current config, and whose every change needs a reboot.
plan::Plan plan_first_boot(const Machine& machine, const plan::Target& target);

// As rendering::actions_for, knowing that the agent's own settings, checks and hooks need none.
std::vector<rendering::Action> actions_after(const std::vector<rendering::Change>& changes,
                                             rendering::DisruptionPolicy policy);

}  // namespace mcd::update
