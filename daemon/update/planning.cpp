#include "daemon/update/planning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/os/originals.hpp"
#include "daemon/plan/accounts/account_plan.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/coverage/no_effect.hpp"
#include "daemon/plan/image/image_secrets.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/update/current.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::update {
namespace {

using rendering::Action;
using rendering::Change;
using Subject = Change::Subject;

// What currentconfig says.
struct Recorded {
  std::optional<plan::Target> current;
  std::vector<std::string> warnings;

  Recorded(const Machine& machine, const plan::Target& likely) {
    current = load_current_or_copy(machine.root(), warnings, likely.config);
  }
  bool holds(const plan::Target& target) const { return current && warnings.empty() && same_content(*current, target); }
};

plan::Plan plan_from(const Machine& machine, plan::PlanRequest request, const Recorded& recorded,
                     ImageSecrets image_secrets = ImageSecrets::refuse) {
  const auto& root = machine.root();
  request.ledger = plan::load_ledger(root).value_or(plan::Ledger());
  const auto settings =
      plan::load_settings(root, request.target.config, request.previous ? request.previous->config : nullptr);
  request.drift_policy = settings.drift;
  request.is_os_image = machine.os() == nullptr && plan::is_os_image(root);
  if (request.is_os_image && image_secrets == ImageSecrets::refuse) {
    plan::refuse_to_build_secrets_in(recorded.current ? recorded.current->config.get() : nullptr,
                                     *request.target.config);
  }
  plan::Plan plan = plan::plan_paths(root, request);
  plan.warnings.insert(plan.warnings.end(), settings.warnings.begin(), settings.warnings.end());
  plan.records_config = !recorded.holds(request.target);
  plan.warnings.insert(plan.warnings.begin(), recorded.warnings.begin(), recorded.warnings.end());
  return plan;
}

plan::Plan plan_no_path(const Machine& machine, const plan::Target& target) {
  return plan_from(machine, {.target = target, .previous = target, .only = std::set<std::string>()},
                   Recorded(machine, target));
}

Change change_on_disk(const fsops::Root& root, const plan::PathChange& change) {
  const plan::Entry& entry = change.entry;
  if (!entry.unit.empty()) return {Subject::unit, entry.unit};
  if (entry.role == plan::Role::ssh_keys) return {Subject::passwd, "sshAuthorizedKeys"};
  if (entry.role == plan::Role::account_file) {
    return {Subject::passwd, entry.account_edit->is_only_passwords ? "passwordHash" : "accounts"};
  }
  if (entry.role == plan::Role::kernel_arguments) return {Subject::os, "kernelArguments"};
  if (entry.path != rendering::registries_conf) return {Subject::path, entry.path};
  const auto content_at = [&](const std::string& physical) {
    const bool is_file = !physical.empty() && root.inspect_physical(physical).type == fsops::Type::file;
    return is_file ? root.read(physical).value_or("") : "";
  };
  const bool leaves = change.verb == plan::PathChange::Verb::restore || change.verb == plan::PathChange::Verb::remove;
  return {Subject::path, entry.path, content_at(change.physical),
          leaves ? content_at(change.original.source) : std::string(entry.text())};
}

std::vector<Change> changes_on_disk(const fsops::Root& root, const plan::Plan& plan) {
  std::vector<Change> changes;
  for (const auto& change : plan.changes) {
    if (change.relabel == plan::PathChange::Relabel::only) continue;
    // A home directory is made only for the sake of its user or the keys.
    if (change.entry.path != "/home/core" && change.entry.role != plan::Role::home)
      changes.push_back(change_on_disk(root, change));
  }
  return changes;
}

// The OS is compared with what is booted instead.
std::vector<Change> changes_but_for_the_os(const rendering::MachineConfig& from, const rendering::MachineConfig& to) {
  auto changes = rendering::changes_between(from, to);
  std::erase_if(changes, [](const Change& change) { return change.subject == Subject::os; });
  return changes;
}

// The spec's name for what a mismatch is about.
std::string field_of(const os::Mismatch& mismatch) {
  if (mismatch.kind == "image") return "osImageURL";
  if (mismatch.kind == "kernel-arguments") return "kernelArguments";
  return mismatch.kind == "kernel-type" ? "kernelType" : mismatch.kind;
}

// Staging links these in the new deployment.
std::map<std::string, bool> enablement_of_os_units(const plan::Target& target) {
  std::map<std::string, bool> enabled;
  for (const auto& unit : target.config->units) {
    if (unit.enabled && unit.contents.empty()) enabled[unit.name] = *unit.enabled;
  }
  return enabled;
}

void plan_os(const Machine& machine, const rendering::OsSpec& from, plan::Plan& plan, std::vector<Change>& changes) {
  auto* system = machine.os();
  plan::add_field_gaps(machine.root(), system, plan);
  if (system == nullptr) return;

  const auto in_var =
      std::ranges::find_if(plan.desired, [](const auto& item) { return item.first.starts_with("/var/"); });
  if (const auto shared = in_var != plan.desired.end() ? system->unmounted_var() : std::nullopt) {
    throw std::runtime_error(
        fmt::format("{} would be in this deployment's own var, which no boot shows; mount {} on {}",
                    text::quoted(in_var->second.path), *shared, machine.root().outside_path("/var")));
  }

  // Until an earlier update has rebooted into its OS, the booted one is still the one that it started from.
  const auto pending = machine.store().load().pending;
  auto earlier = pending && pending->os ? std::optional(pending->os->transition) : std::nullopt;
  const bool awaits_reboot = earlier && pending->boot_id == machine.boot_id();
  if (earlier && !awaits_reboot && system->mismatches(*earlier).empty()) earlier.reset();
  auto transition = plan::transition_to(plan.target, earlier ? earlier->from : from);
  const bool is_staged_so = awaits_reboot && earlier->to == transition.to && earlier->layered == transition.layered;
  if (is_staged_so && (!plan.previous || enablement_of_os_units(*plan.previous) == enablement_of_os_units(plan.target)))
    return;

  // Where the transition starts elsewhere, what the current config asked for is still not the machine's own.
  const auto& current = plan.previous ? plan.previous->config->os : plan.provisioned_os;
  const bool starts_elsewhere = from == rendering::OsSpec() || (earlier && plan.previous);
  transition.originals = os::originals_for(*system, transition, starts_elsewhere ? current : from);
  plan.os_mismatches = system->mismatches(transition);
  for (const auto& mismatch : plan.os_mismatches) changes.push_back({Subject::os, field_of(mismatch)});
  // A deployment that something else left pending would be booted by this update's reboot, or by any later one.
  if (!plan.os_mismatches.empty() || earlier || (plan.in_cluster && system->has_pending())) {
    system->check(transition);
    plan.os = transition;
    // Staging links the units that the new OS brings.
    std::erase_if(plan.gaps, [](const plan::Gap& gap) { return gap.reason == plan::Gap::Reason::no_unit; });
  }
}

// Lays the target over what the node holds, and gives up nothing.
std::pair<plan::Plan, std::vector<Change>> plan_over(const Machine& machine, const plan::Target& target) {
  const Recorded recorded(machine, target);
  rendering::check_reconcilable(nullptr, *target.config);
  plan::Plan plan = plan_from(machine, {.target = target, .previous = recorded.current, .additive = true}, recorded);
  auto changes = changes_on_disk(machine.root(), plan);
  plan_os(machine, {}, plan, changes);
  return {std::move(plan), std::move(changes)};
}

}  // namespace

plan::Plan plan_update(const Machine& machine, const plan::Target& target, const UpdateOptions& options) {
  const Recorded recorded(machine, target);
  const auto& previous = recorded.current;
  const auto& config = *target.config;
  if (!options.goes_back) {
    const auto* current = previous ? previous->config.get() : nullptr;
    rendering::check_reconcilable(current, config, options.policy.storage_overrides,
                                  plan::account_rule_on(machine.root(), current, config, options.in_cluster));
  }
  plan::Plan plan = plan_from(
      machine,
      {.target = target, .previous = previous, .in_cluster = options.in_cluster, .goes_back = options.goes_back},
      recorded, options.image_secrets);

  // A service may not have read a file even though the disk holds it already, so the configs' difference always counts.
  std::vector<Change> changes;
  if (previous) changes = changes_but_for_the_os(*previous->config, config);
  if (!options.in_cluster || !previous) {
    const auto on_disk = changes_on_disk(machine.root(), plan);
    changes.insert(changes.end(), on_disk.begin(), on_disk.end());
  }
  if (!options.skip_os) plan_os(machine, previous ? previous->config->os : rendering::OsSpec(), plan, changes);
  if (options.force_reboot) changes.push_back({Subject::os, paths::force_file});
  plan.actions = actions_after(changes, options.policy);
  plan.trial = options.trial;
  for (auto& warning : plan::entries_without_effect(machine.root(), plan)) plan.warnings.push_back(std::move(warning));
  return plan;
}

plan::Plan plan_repair(const Machine& machine, const plan::Target& current, const std::set<std::string>& paths,
                       ImageChanges image_changes) {
  plan::Plan plan = plan_from(machine,
                              {.target = current,
                               .previous = current,
                               .only = paths,
                               .spares_image_changes = image_changes == ImageChanges::spare},
                              Recorded(machine, current));
  plan.is_repair = true;
  // A change that asks for a reboot would hide another's restart, so each change is looked at alone.
  const auto policy = rendering::default_disruption_policy();
  std::vector<std::vector<Action>> lists;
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
    lists.push_back(std::move(actions));
  }
  plan.actions = rendering::merge_actions(lists);
  return plan;
}

plan::Plan plan_adoption(const Machine& machine, const plan::Target& target) { return plan_no_path(machine, target); }

plan::Plan plan_addition(const Machine& machine, const plan::Target& target, bool force_reboot) {
  auto [plan, changes] = plan_over(machine, target);
  if (plan.previous) {
    plan.records_config = false;
    // Unclaimed, or the next update would take the additions back.
    plan.ledger = plan::load_ledger(machine.root()).value_or(plan::Ledger{.config = plan.previous->config->name});
  }
  if (force_reboot) changes.push_back({Subject::os, "--once-from"});
  plan.actions = actions_after(changes, rendering::default_disruption_policy());
  return plan;
}

plan::Plan plan_first_boot(const Machine& machine, const plan::Target& target) {
  auto [plan, changes] = plan_over(machine, target);
  if (!changes.empty()) plan.actions = actions_after({{Subject::os, "first boot"}}, {});
  // So that the daemon sees the reboot through, if it comes to that.
  plan.in_cluster = true;
  return plan;
}

plan::Plan plan_rest_of_update(const Machine& machine, const plan::Target& target, const plan::Config& from,
                               const rendering::DisruptionPolicy* policy) {
  plan::Plan plan = plan_no_path(machine, target);
  std::vector<Change> changes;
  if (policy != nullptr && from) changes = changes_but_for_the_os(*from, *target.config);
  if (policy != nullptr && !from) changes.push_back({Subject::os, "an unfinished update"});
  plan_os(machine, from ? from->os : rendering::OsSpec(), plan, changes);
  plan.in_cluster = true;
  plan.records_config = true;  // The history then shows that this agent has taken the update over.
  plan.actions = actions_after(changes, policy != nullptr ? *policy : rendering::DisruptionPolicy());
  return plan;
}

std::vector<Action> actions_after(const std::vector<Change>& changes, rendering::DisruptionPolicy policy) {
  for (const auto* path : {&paths::settings, &paths::health_checks, &paths::hooks}) {
    policy.paths.try_emplace(*path, std::vector{Action()});
  }
  policy.paths.try_emplace(paths::disruption_policy, std::vector{Action()});
  return rendering::actions_for(changes, policy);
}

}  // namespace mcd::update
