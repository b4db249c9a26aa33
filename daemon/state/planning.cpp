#include "daemon/state/planning.hpp"

#include <algorithm>

#include "daemon/host/text.hpp"
#include "daemon/state/current.hpp"
#include "daemon/state/paths.hpp"
#include "daemon/state/validation.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::state {
namespace {

using rendering::Action;
using rendering::Change;
using Subject = Change::Subject;

bool is_same(const Target& a, const Target& b) {
  const auto& one = *a.config;
  const auto& other = *b.config;
  return a.image == b.image && one.name == other.name && one.os == other.os && one.core == other.core &&
         one.files == other.files && one.units == other.units && one.directories == other.directories &&
         one.links == other.links && one.provisioning == other.provisioning;
}

// What currentconfig says.
struct Recorded {
  std::optional<Target> current;
  std::vector<std::string> warnings;

  Recorded(const Machine& machine, const Target& likely) {
    current = load_current_or_copy(machine.root(), warnings, likely.config);
  }
  bool holds(const Target& target) const { return current && warnings.empty() && is_same(*current, target); }
};

Plan plan_from(const Machine& machine, PlanRequest request, const Recorded& recorded) {
  const auto& root = machine.root();
  request.ledger = load_ledger(root).value_or(Ledger());
  request.drift_policy =
      load_drift_policy(root, request.target.config, request.previous ? request.previous->config : nullptr);
  Plan plan = plan_paths(root, request);
  plan.records_config = !recorded.holds(request.target);
  plan.warnings.insert(plan.warnings.begin(), recorded.warnings.begin(), recorded.warnings.end());
  return plan;
}

Plan plan_within(const Machine& machine, const Target& target, const std::set<std::string>& paths) {
  return plan_from(machine, {.target = target, .previous = target, .only = paths}, Recorded(machine, target));
}

Change change_on_disk(const fsops::Root& root, const PathChange& change) {
  const Entry& entry = change.entry;
  if (!entry.unit.empty()) return {Subject::unit, entry.unit};
  if (entry.role == Role::ssh_keys) return {Subject::passwd, "sshAuthorizedKeys"};
  if (entry.role == Role::password) return {Subject::passwd, "passwordHash"};
  if (entry.path != rendering::registries_conf) return {Subject::path, entry.path};
  const auto content_at = [&](const std::string& physical) {
    const bool is_file = !physical.empty() && root.inspect_physical(physical).type == fsops::Type::file;
    return is_file ? root.read(physical).value_or("") : "";
  };
  const bool leaves = change.verb == PathChange::Verb::restore || change.verb == PathChange::Verb::remove;
  return {Subject::path, entry.path, content_at(change.physical),
          leaves ? content_at(change.original.source) : std::string(entry.text())};
}

std::vector<Change> changes_on_disk(const fsops::Root& root, const Plan& plan) {
  std::vector<Change> changes;
  for (const auto& change : plan.changes) {
    // The home directory is made only for the keys' sake.
    if (change.entry.path != "/home/core") changes.push_back(change_on_disk(root, change));
  }
  return changes;
}

// The spec's name for what a mismatch is about.
std::string field_of(const os::Mismatch& mismatch) {
  if (mismatch.kind == "image") return "osImageURL";
  if (mismatch.kind == "kernel-arguments") return "kernelArguments";
  return mismatch.kind == "kernel-type" ? "kernelType" : mismatch.kind;
}

void plan_os(const Machine& machine, const rendering::OsSpec& from, Plan& plan, std::vector<Change>& changes) {
  auto* system = machine.os();
  if (system == nullptr) return warn_of_missing_ostree(plan.target, plan.warnings);

  // Until an earlier update has rebooted into its OS, the booted one is still the one that it started from.
  const auto owed = load_owed(machine.root());
  auto earlier = owed ? owed->os : std::nullopt;
  const bool awaits_reboot = earlier && owed->boot_id == machine.boot_id();
  if (earlier && !awaits_reboot && system->mismatches(*earlier).empty()) earlier.reset();
  const auto transition = transition_to(plan.target, earlier ? earlier->from : from);
  if (awaits_reboot && earlier->to == transition.to && earlier->layered == transition.layered) return;

  plan.os_mismatches = system->mismatches(transition);
  for (const auto& mismatch : plan.os_mismatches) changes.push_back({Subject::os, field_of(mismatch)});
  // A deployment that something else left pending would be booted by this update's reboot, or by any later one.
  if (!plan.os_mismatches.empty() || earlier || (plan.in_cluster && system->has_pending())) {
    system->check(transition);
    plan.os = transition;
  }
}

void refuse_wrong_hashes(const Target& target, bool is_current, std::vector<std::string>& warnings) {
  const auto& wrong = target.config->wrong_hashes;
  if (!wrong.empty() && !is_current) throw rendering::ConfigError(text::joined(wrong, "; "));
  warnings.insert(warnings.end(), wrong.begin(), wrong.end());
}

// Lays the target over what the node holds, and gives up nothing.
std::pair<Plan, std::vector<Change>> plan_over(const Machine& machine, const Target& target) {
  const Recorded recorded(machine, target);
  rendering::check_reconcilable(nullptr, *target.config);
  Plan plan = plan_from(machine, {.target = target, .previous = recorded.current, .additive = true}, recorded);
  refuse_wrong_hashes(target, recorded.holds(target), plan.warnings);
  auto changes = changes_on_disk(machine.root(), plan);
  plan_os(machine, {}, plan, changes);
  return {std::move(plan), std::move(changes)};
}

}  // namespace

Plan plan_update(const Machine& machine, const Target& target, const UpdateOptions& options) {
  const Recorded recorded(machine, target);
  const auto& previous = recorded.current;
  const auto& config = *target.config;
  rendering::check_reconcilable(previous ? previous->config.get() : nullptr, config, options.policy.storage_overrides);
  std::vector<std::string> warnings;
  refuse_wrong_hashes(target, previous && is_same(*previous, target), warnings);
  if (!previous) {
    for (const auto& [field, value] : config.provisioning) {
      warnings.push_back(field + " is skipped: only Ignition sets it, when it provisions a node");
    }
  }

  Plan plan = plan_from(machine, {.target = target, .previous = previous, .in_cluster = options.in_cluster}, recorded);
  plan.warnings.insert(plan.warnings.end(), warnings.begin(), warnings.end());

  // A service may not have read a file even though the disk holds it already, so the configs' difference always counts.
  std::vector<Change> changes;
  if (previous) changes = rendering::changes_between(*previous->config, config);
  std::erase_if(changes, [](const Change& change) { return change.subject == Subject::os; });
  if (!options.in_cluster || !previous) {
    const auto on_disk = changes_on_disk(machine.root(), plan);
    changes.insert(changes.end(), on_disk.begin(), on_disk.end());
  }
  if (!options.skip_os) plan_os(machine, previous ? previous->config->os : rendering::OsSpec(), plan, changes);
  if (options.force_reboot) changes.push_back({Subject::os, paths::force_file});
  plan.actions = actions_after(changes, options.policy);
  return plan;
}

Plan plan_repair(const Machine& machine, const Target& current, const std::set<std::string>& paths) {
  rendering::check_reconcilable(nullptr, *current.config);
  Plan plan = plan_within(machine, current, paths);
  plan.is_repair = true;
  // Each change alone: one that asks for a reboot must not hide another's service.
  const auto policy = rendering::default_disruption_policy();
  for (const auto& change : changes_on_disk(machine.root(), plan)) {
    auto actions = actions_after({change}, policy);
    if (has_action(actions, Action::Type::reboot)) {
      actions.clear();
      if (change.subject == Subject::unit) {
        actions = {{Action::Type::daemon_reload, "", {change.name}},
                   {Action::Type::restart, change.name, {change.name}}};
      }
    }
    std::erase_if(actions, [](const Action& action) { return action.type == Action::Type::drain; });
    plan.actions = rendering::merge_actions(plan.actions, actions);
  }
  return plan;
}

Plan plan_adoption(const Machine& machine, const Target& target) { return plan_within(machine, target, {}); }

Plan plan_addition(const Machine& machine, const Target& target, bool force_reboot) {
  auto [plan, changes] = plan_over(machine, target);
  if (plan.previous) {
    plan.records_config = false;
    // Unclaimed, or the next update would take the additions back.
    plan.ledger = load_ledger(machine.root()).value_or(Ledger{.config = plan.previous->config->name});
  }
  if (force_reboot) changes.push_back({Subject::os, "--once-from"});
  plan.actions = actions_after(changes, rendering::default_disruption_policy());
  return plan;
}

Plan plan_first_boot(const Machine& machine, const Target& target) {
  auto [plan, changes] = plan_over(machine, target);
  if (!changes.empty()) plan.actions = actions_after({{Subject::os, "first boot"}}, {});
  // So that the daemon sees the reboot through, if it comes to that.
  plan.in_cluster = true;
  return plan;
}

Plan plan_os_update(const Machine& machine, const Target& target, const rendering::OsSpec& from) {
  Plan plan = plan_within(machine, target, {});
  std::vector<Change> changes;
  plan_os(machine, from, plan, changes);
  plan.in_cluster = true;
  plan.actions = actions_after(changes, {});
  return plan;
}

std::vector<Action> actions_after(const std::vector<Change>& changes, rendering::DisruptionPolicy policy) {
  policy.paths.try_emplace(paths::drift_policy, std::vector{Action()});
  return rendering::actions_for(changes, policy);
}

bool has_action(const std::vector<Action>& actions, Action::Type type) {
  return std::any_of(actions.begin(), actions.end(), [&](const Action& action) { return action.type == type; });
}

}  // namespace mcd::state
