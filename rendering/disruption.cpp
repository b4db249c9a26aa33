#include "rendering/disruption.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "rendering/quadlet.hpp"
#include "rendering/registries.hpp"

namespace mcd::rendering {
namespace {

using Type = Action::Type;

// In the order of Action::Type.
constexpr std::array<std::string_view, 7> type_names = {"none",    "drain",  "daemon-reload", "reload",
                                                        "restart", "reboot", "special"};

// Joins sequences of actions into one that has each action once. Keeping simply the first or the last of a repeat
// could restart CRI-O before the CA trust that it reads is updated, so each action waits for all that preceded it.
class Schedule {
 public:
  void add(const std::vector<Action>& sequence) {
    std::optional<std::size_t> previous;
    std::map<std::pair<Type, std::string>, int> seen;
    for (const Action& action : sequence) {
      if (action.type == Type::none || action.type == Type::special) continue;
      // A sequence that has an action twice means it, and a daemon-reload after a service's action is not the one that
      // other sequences begin with.
      int repeat = 0;
      if (action.type == Type::daemon_reload) {
        if (!seen.empty()) repeat = ++seen[{action.type, ""}];
      } else if (action.type == Type::reload || action.type == Type::restart) {
        repeat = seen[{action.type, action.service}]++;
      }
      const auto [found, added] = index_.try_emplace({action.type, action.service, repeat}, steps_.size());
      if (added) steps_.push_back({.action = {.type = action.type, .service = action.service}});
      Step& step = steps_[found->second];
      for (const std::string& cause : action.causes) {
        if (step.causes.insert(cause).second) step.action.causes.push_back(cause);
      }
      if (previous) step.after.insert(*previous);
      previous = found->second;
    }
  }

  std::vector<Action> finish() && {
    if (const auto found = index_.find({Type::reboot, "", 0}); found != index_.end()) {
      const Action reboot = steps_[found->second].action;
      add({{.type = Type::drain, .causes = reboot.causes}});
      return {steps_[index_.at({Type::drain, "", 0})].action, reboot};
    }
    std::vector<Action> actions;
    // All files are in place before any action runs, so one early daemon-reload serves every restart.
    if (const auto reload = index_.find({Type::daemon_reload, "", 0}); reload != index_.end())
      emit(reload->second, actions);
    for (std::size_t i = 0; i < steps_.size(); ++i) emit(i, actions);
    std::stable_partition(actions.begin(), actions.end(),
                          [](const Action& action) { return action.type == Type::drain; });
    return actions;
  }

 private:
  struct Step {
    Action action;
    std::set<std::string> causes;
    std::set<std::size_t> after;
    bool emitted = false;
  };

  void emit(std::size_t index, std::vector<Action>& actions) {
    Step& step = steps_[index];
    if (std::exchange(step.emitted, true)) return;
    for (const std::size_t earlier : step.after) emit(earlier, actions);
    actions.push_back(std::move(step.action));
  }

  std::vector<Step> steps_;
  std::map<std::tuple<Type, std::string, int>, std::size_t> index_;
};

// Null when the policy does not cover the change.
const std::vector<Action>* rule_for(const Change& change, const DisruptionPolicy& policy) {
  if (change.subject == Change::Subject::os) return nullptr;
  if (change.subject == Change::Subject::passwd) return &policy.passwd;
  if (change.subject == Change::Subject::unit) {
    const auto found = policy.units.find(change.name);
    return found == policy.units.end() ? nullptr : &found->second;
  }
  for (std::string path = change.name;;) {
    if (const auto found = policy.paths.find(path); found != policy.paths.end()) return &found->second;
    const std::size_t slash = path.rfind('/');
    if (path == "/" || slash == std::string::npos) return nullptr;
    path.resize(std::max<std::size_t>(slash, 1));
  }
}

std::vector<Action> sequence_for(const Change& change, const DisruptionPolicy& policy) {
  const std::vector<Action>* rule = rule_for(change, policy);
  if (rule == nullptr) return {{.type = Type::reboot, .causes = {change.name}}};
  std::vector<Action> sequence;
  const auto add = [&](Type type, const std::string& service) { sequence.push_back({type, service, {change.name}}); };
  // Upstream's `systemctl enable` or `preset` reloads the manager, so rules for units leave that out.
  // A unit's or a quadlet's file needs the same, or the service would start again as systemd last read it.
  const bool is_read_by_systemd = change.name.starts_with("/etc/systemd/system/") || service_of_quadlet(change.name);
  const bool is_for_a_service = has_action(*rule, Type::restart) || has_action(*rule, Type::reload);
  if (change.subject == Change::Subject::unit ||
      (is_read_by_systemd && is_for_a_service && rule->front().type != Type::daemon_reload)) {
    add(Type::daemon_reload, "");
  }
  for (const Action& action : *rule) {
    if (action.type == Type::special) {
      if (registries_change_needs_drain(change.before, change.after)) add(Type::drain, "");
      add(Type::reload, "crio.service");
    } else {
      add(action.type, action.service);
    }
  }
  return sequence;
}

}  // namespace

std::string_view to_string(Type type) { return type_names.at(static_cast<std::size_t>(type)); }

std::optional<Type> action_type_from(std::string_view name) {
  const auto* const found = std::ranges::find(type_names, name);
  if (found == type_names.end()) return std::nullopt;
  return static_cast<Type>(found - type_names.begin());
}

std::string describe(const Action& action) {
  return std::string(to_string(action.type)) + (action.service.empty() ? "" : " " + action.service);
}

bool has_action(const std::vector<Action>& actions, Type type) {
  return std::ranges::any_of(actions, [&](const Action& action) { return action.type == type; });
}

int weight_of(const std::vector<Action>& actions) {
  return has_action(actions, Type::reboot) ? 2 : has_action(actions, Type::drain) ? 1 : 0;
}

std::vector<Action> actions_for(const std::vector<Change>& changes, const DisruptionPolicy& policy) {
  Schedule schedule;
  for (const Change& change : changes) schedule.add(sequence_for(change, policy));
  return std::move(schedule).finish();
}

std::vector<Action> merge_actions(const std::vector<Action>& earlier, const std::vector<Action>& later) {
  return merge_actions({earlier, later});
}

std::vector<Action> merge_actions(const std::vector<std::vector<Action>>& lists) {
  Schedule schedule;
  for (const auto& list : lists) schedule.add(list);
  return std::move(schedule).finish();
}

}  // namespace mcd::rendering
