#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/delta.hpp"

namespace mcd::rendering {

struct Action {
  enum class Type { none, drain, daemon_reload, reload, restart, reboot, special };
  Type type = Type::none;
  std::string service;              // Of a reload or restart, with its suffix.
  std::vector<std::string> causes;  // The names of the changes that ask for it.
  bool operator==(const Action&) const = default;
};

// "drain", "daemon-reload", "reload", "restart", "reboot", and back.
std::string_view to_string(Action::Type type);
std::optional<Action::Type> action_type_from(std::string_view name);

// "restart kubelet.service"
std::string describe(const Action& action);
bool has_action(const std::vector<Action>& actions, Action::Type type);
// 2 for a reboot, 1 for a drain, and else 0.
int weight_of(const std::vector<Action>& actions);

struct DisruptionPolicy {
  std::map<std::string, std::vector<Action>> paths;
  std::map<std::string, std::vector<Action>> units;
  std::vector<Action> passwd;
  std::set<std::string> storage_overrides;  // For check_reconcilable.
  std::vector<std::string> warnings;
};

DisruptionPolicy default_disruption_policy();
// From a MachineConfiguration: its status when that holds the merged policy, else its spec over the defaults.
DisruptionPolicy parse_disruption_policy(std::string_view bytes, std::string_view source);

// What must follow the changes, in order and without repeats; never `none` or `special`. A drain comes first, and a
// reboot stands with its drain alone.
std::vector<Action> actions_for(const std::vector<Change>& changes, const DisruptionPolicy& policy);
// The lists as one, under the same rules.
std::vector<Action> merge_actions(const std::vector<Action>& earlier, const std::vector<Action>& later);
std::vector<Action> merge_actions(const std::vector<std::vector<Action>>& lists);

}  // namespace mcd::rendering
