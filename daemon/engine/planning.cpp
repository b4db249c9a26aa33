#include "daemon/engine/planning.hpp"

#include <algorithm>

#include "daemon/health/programs.hpp"
#include "daemon/os/originals.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::engine {
namespace {

namespace intent = plan::intent;
using plan::Initiator;
using rendering::Action;
using rendering::Change;
using Subject = Change::Subject;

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

class Planning {
 public:
  Planning(const host::Parts& node, const plan::Target& target, const plan::Intent& intent)
      : node_(node), target_(target), intent_(intent), recorded_(node.disk.load_current(target.config)) {}

  plan::Plan run() {
    std::visit([this](const auto& each) { plan_for(each); }, intent_);
    return std::move(plan_);
  }

 private:
  const rendering::MachineConfig* current() const {
    return recorded_.target ? recorded_.target->config.get() : nullptr;
  }

  void compare(const std::optional<plan::Target>& previous) {
    const auto& [recorded, warnings] = recorded_;
    plan_ = node_.disk.compare({target_, previous, intent_}, recorded ? recorded->config : nullptr);
    plan_.records_config = !recorded || !warnings.empty() || !same_content(*recorded, target_);
    plan_.warnings.insert(plan_.warnings.begin(), warnings.begin(), warnings.end());
  }

  // The OS is compared with what is booted instead.
  void add_changes_since(const rendering::MachineConfig& from) {
    changes_ = rendering::changes_between(from, *target_.config);
    std::erase_if(changes_, [](const Change& change) { return change.subject == Subject::os; });
  }

  // A service may not have read a file even though the disk holds it already, so the configs' difference always counts.
  // For the daemon nothing else does, as for upstream, so that putting tolerated drift right reboots nothing.
  void replace_config() {
    compare(recorded_.target);
    if (current() != nullptr) add_changes_since(*current());
    if (plan_.by == Initiator::daemon && current() != nullptr) return;
    std::ranges::move(node_.disk.changes_of(plan_), std::back_inserter(changes_));
  }

  // Lays the target over what the node holds, and gives up nothing.
  void add_config() {
    rendering::check_reconcilable(nullptr, *target_.config);
    compare(recorded_.target);
    changes_ = node_.disk.changes_of(plan_);
    plan_os({});
  }

  void plan_for(const intent::Validate&) { compare(target_); }
  void plan_for(const intent::Adopt&) { compare(target_); }

  void plan_for(const intent::Apply& apply) {
    const bool is_core_only = apply.by == Initiator::daemon || node_.disk.has(host::Disk::Mark::hosted);
    rendering::check_reconcilable(
        current(), *target_.config, apply.policy.storage_overrides,
        is_core_only ? rendering::AccountRule::core_only : account_rule_for(current(), *target_.config));
    replace_config();
    health::refuse_programs_that_cannot_run(plan_);
    plan_os(current() != nullptr ? current()->os : rendering::OsSpec());
    if (apply.reboot == plan::Reboot::always) changes_.push_back({Subject::os, paths::force_file});
    plan_.actions = plan::actions_after(changes_, apply.policy);
    plan_.trial = apply.trial;
    node_.services.next_window(plan_.windows);  // It refuses a time zone that the node lacks.
    const auto runtime = node_.services.runtime();
    if (is<lifecycle::Offline>(runtime)) plan_.windows.clear();
    if (!is<lifecycle::Boot>(runtime)) {
      plan_.reboot = {};
      return;
    }
    choose_reboot();
    refuse_boot_hazards();
  }

  void choose_reboot() {
    auto& choice = plan_.reboot;
    if (!has_action(plan_.actions, Action::Type::reboot)) return;
    if (current() == nullptr || plan_.keeps_config()) choice.rule_out_all("there is no other config to go back to");
    if (choice.fast.empty()) return;
    auto changes = changes_;
    std::ranges::move(node_.disk.changes_of(plan_), std::back_inserter(changes));
    choice = enough_for(std::move(choice), changes, *current(), *target_.config);
  }

  void refuse_boot_hazards() {
    for (const auto& hazard : node_.services.boot_hazards(plan_)) {
      const auto what = text::printable(target_.config->name + ": " + hazard.what);
      if (hazard.is_certain) throw rendering::Unreconcilable(what);
      plan_.warnings.push_back(what);
    }
  }

  void plan_for(const intent::GoBack&) {
    replace_config();
    plan_.actions = plan::actions_after(changes_, rendering::default_disruption_policy());
  }

  // A change that asks for a reboot would hide another's restart, so each change is looked at alone.
  void plan_for(const intent::Repair&) {
    compare(target_);
    plan_.is_repair = true;
    const auto policy = rendering::default_disruption_policy();
    std::vector<std::vector<Action>> lists;
    for (const auto& change : node_.disk.changes_of(plan_)) {
      auto& actions = lists.emplace_back(plan::actions_after({change}, policy));
      if (has_action(actions, Action::Type::reboot) && change.subject == Subject::unit) {
        actions = {{Action::Type::daemon_reload, "", {change.name}},
                   {Action::Type::restart, change.name, {change.name}}};
      }
      std::erase_if(actions, std::not_fn(lifecycle::is_for_a_service));
    }
    plan_.actions = rendering::merge_actions(lists);
  }

  void plan_for(const intent::Add& add) {
    add_config();
    if (plan_.previous) {
      plan_.records_config = false;
      // Unclaimed, or the next update would take the additions back.
      plan_.ledger = node_.disk.load_ledger().value_or(plan::Ledger{.config = plan_.previous->config->name});
    }
    if (add.reboot == plan::Reboot::always) changes_.push_back({Subject::os, "--once-from"});
    plan_.actions = plan::actions_after(changes_, rendering::default_disruption_policy());
  }

  void plan_for(const intent::FirstBoot&) {
    add_config();
    if (!changes_.empty()) plan_.actions = plan::actions_after({{Subject::os, "first boot"}}, {});
    plan_.by = Initiator::daemon;  // So that the daemon sees the reboot through, if it comes to that.
  }

  void plan_for(const intent::Finish& finish) {
    compare(target_);
    if (finish.policy && finish.from) add_changes_since(*finish.from);
    if (finish.policy && !finish.from) changes_.push_back({Subject::os, "an unfinished update"});
    plan_os(finish.from ? finish.from->os : rendering::OsSpec());
    plan_.by = Initiator::daemon;
    plan_.records_config = true;  // The history then shows that this agent has taken the update over.
    plan_.actions = plan::actions_after(changes_, finish.policy.value_or(rendering::DisruptionPolicy()));
  }

  void plan_os(const rendering::OsSpec& from) {
    auto* system = node_.os;
    if (system == nullptr) return;
    // Until an earlier update has rebooted into its OS, the booted one is still the one that it started from.
    const auto pending = node_.disk.load().pending;
    auto earlier = pending && pending->os ? std::optional(pending->os->transition) : std::nullopt;
    const bool awaits_reboot = earlier && is_same_boot(pending->runtime, node_.services.runtime());
    if (earlier && !awaits_reboot && system->mismatches(*earlier).empty()) earlier.reset();
    auto transition = plan::transition_to(plan_.target, earlier ? earlier->from : from);
    const bool is_staged_so = awaits_reboot && earlier->to == transition.to && earlier->layered == transition.layered;
    if (is_staged_so &&
        (!plan_.previous || enablement_of_os_units(*plan_.previous) == enablement_of_os_units(plan_.target)))
      return;

    // Where the transition starts elsewhere, what the current config asked for is still not the machine's own.
    const auto& current = plan_.previous ? plan_.previous->config->os : plan_.provisioned_os;
    const bool starts_elsewhere = from == rendering::OsSpec() || (earlier && plan_.previous);
    transition.originals = os::originals_for(*system, transition, starts_elsewhere ? current : from);
    plan_.os_mismatches = system->mismatches(transition);
    for (const auto& mismatch : plan_.os_mismatches) changes_.push_back({Subject::os, field_of(mismatch)});
    // A deployment that something else left pending would be booted by this update's reboot, or by any later one.
    const bool names_image = !transition.to.image.empty() && !plan_.keeps_config() && system->is_booted();
    const bool owns_os = plan_.by == Initiator::daemon || names_image;
    if (!plan_.os_mismatches.empty() || earlier || (owns_os && system->has_pending())) {
      system->check(transition);
      plan_.os = transition;
      // Staging links the units that the new OS brings.
      std::erase_if(plan_.gaps, [](const plan::Gap& gap) { return gap.reason == plan::Gap::Reason::no_unit; });
    }
  }

  const host::Parts& node_;
  const plan::Target& target_;
  const plan::Intent& intent_;
  const host::Disk::Current recorded_;
  plan::Plan plan_;
  std::vector<Change> changes_;
};

}  // namespace

plan::Plan make_plan(const host::Parts& node, const plan::Target& target, const plan::Intent& intent) {
  return Planning(node, target, intent).run();
}

}  // namespace mcd::engine
