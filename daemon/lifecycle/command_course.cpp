// The course of a local command, of first boot and of the host's judge.
#include <fmt/core.h>

#include "daemon/lifecycle/decision.hpp"

namespace mcd::lifecycle {
namespace {

using namespace decision;
using Effect = Planned::Effect;
using Rejected = Permission::Rejected;

// A timer or a boot unit that runs `apply` would otherwise take the service down, or reboot, for ever.
std::optional<Blocked> refusal_to_repeat(const CommandFacts& facts) {
  const auto& prepared = *facts.memory.prepared;
  const auto& progress = facts.progress;
  const auto& disk = facts.disk();
  if (!disk.rejects(progress.planned.target, progress.planned.digest)) return std::nullopt;
  if (disk.rejected->cause == Rejection::Cause::os) {
    if (!progress.has_seen_failure || !prepared.needs_download) return std::nullopt;
    return Blocked{fmt::format("the last try at the OS of {} failed; mend the cause, then repeat this",
                               disk.rejected->target.config)};
  }
  if (progress.planned.effect != Effect::new_config || facts.errand.permission.rejected == Rejected::retry) return {};
  return Blocked{disk.rejected->reason + ". Change the config, or try it again with `mcd-agent apply --retry`"};
}

std::optional<Decision> leave_to_disturb(const CommandFacts& facts) {
  using Type = rendering::Action::Type;
  const auto& permission = facts.errand.permission;
  if (!facts.memory.closed || permission.when == Permission::When::now) return std::nullopt;
  const auto& prepared = *facts.memory.prepared;
  const bool reboots = permission.may_reboot && (prepared.needs(Type::reboot) || facts.progress.is_reboot_pending);
  return reboots || prepared.needs(Type::restart) ? std::optional<Decision>(Defer{}) : std::nullopt;
}

// The command holds the lock from its recovery to its commit. It lets go only for the hooks, and then starts again.
Decision plan_and_apply(const CommandFacts& facts) {
  const auto& progress = facts.progress;
  const bool asks_hooks = facts.errand.permission.may_reboot && progress.planned.has_reboot_hooks;
  const auto next =
      facts.memory.prepared ? before_commit(facts.memory, leave_to_disturb(facts), asks_hooks) : Prepare{};
  if (!progress.recovered) return next && is<RunHook>(*next) ? *next : Recover{};
  if (!facts.memory.prepared) return Prepare{};
  if (auto refusal = refusal_to_repeat(facts)) return std::move(*refusal);
  return progress.planned.effect == Effect::nothing ? leave_to_disturb(facts).value_or(EndStage{})
                                                    : next.value_or(Apply{});
}

// A daemon may be doing the same. The first verdict counts, since one is taken only for the trial that is still open.
Decision see_trial_through(const CommandFacts& facts) {
  if (facts.memory.has_asked_for_reboot) return EndStage{};
  const auto& disk = facts.disk();
  const auto other = facts.other();
  if (other == Other::upstream) return disk.trial ? Decision(DropTrial{}) : EndStage{};
  const bool is_daemons = disk.pending && disk.pending->rebooted_by == Initiator::daemon;
  const auto unless_daemon_does = [&](const Decision& step) {
    return other == Other::daemon ? Wait{Wait::For::daemon} : step;
  };
  if (disk.phase == Phase::interrupted || (disk.trial && !is_at_rest(disk.phase))) {
    if (facts.progress.recovered != Leave::staging) return Recover{Leave::staging};
    return is_daemons ? unless_daemon_does(Recover{}) : EndStage{};
  }
  if (disk.phase == Phase::on_trial) return Judge{*disk.trial};
  if (disk.phase != Phase::awaiting_reboot) return EndStage{};
  if (must_reboot_for_trial(disk)) {
    return Reboot{disk.has_trial<Trial::Testing>() ? "one more boot decides the trial"
                                                   : "going back from a failed update"};
  }
  // The OS was staged again or given up, on a node that is still drained from the first reboot. A command's update may
  // have lost its OS to a power cut before any drain.
  const bool has_rebooted = disk.rejected || (disk.trial && !is_same_boot(disk.trial->boot, disk.runtime));
  if (is_daemons && has_rebooted && !disk.has_taken_over_reboot())
    return unless_daemon_does(Reboot{"the last boot did not have the OS of its files"});
  return EndStage{};
}

// An update awaits only a trial that began with its own commit, and fails with that.
Decision await_verdict(const CommandFacts& facts) {
  const auto& progress = facts.progress;
  if (facts.errand.stages.front() != Stage::update) return see_trial_through(facts);
  if (progress.update != Progress::Update::on_trial) return EndStage{};
  auto step = see_trial_through(facts);
  if (!is<EndStage>(step)) return step;
  const auto& disk = facts.disk();
  return disk.rejects(progress.planned.target, progress.planned.digest) ? Blocked{disk.rejected->reason} : step;
}

Decision reboot_if_pending(const CommandFacts& facts) {
  const bool reboots = facts.errand.permission.may_reboot && facts.progress.is_reboot_pending;
  if (!reboots || facts.memory.has_asked_for_reboot) return EndStage{};
  if (!is<Boot>(facts.disk().runtime)) return EndStage{"this root is an offline tree, so nothing is rebooted"};
  return Reboot{"the applied config needs it"};
}

Decision forget_failure(const CommandFacts& facts) {
  const auto& disk = facts.disk();
  if (!disk.last_result || disk.last_result->outcome == Result::Outcome::applied) return EndStage{};
  // To name the old config withdraws the one that failed its trial. Only to mend drift does not.
  const bool stands = disk.rejected && disk.rejected->cause == Rejection::Cause::health &&
                      facts.errand.permission.rejected == Rejected::refuse;
  return stands ? Decision(EndStage{}) : ForgetFailure{};
}

}  // namespace

Errand Errand::change(Permission permission) {
  return {{Stage::update, Stage::trial, Stage::report, Stage::reboot, Stage::after_update}, permission};
}

Errand Errand::apply(Permission permission) {
  auto errand = change(permission);
  errand.stages.push_back(Stage::forget_failure);
  return errand;
}

Errand Errand::recover(Permission permission, Leave leave) {
  return {{Stage::recover, Stage::report, Stage::reboot}, permission, leave};
}

Errand Errand::judge() { return {{Stage::finish_boot, Stage::trial, Stage::after_update, Stage::report}}; }

Decision decide(const CommandFacts& facts) {
  const auto& [errand, progress, memory, disk, other] = facts;
  switch (errand.stages.at(progress.stage)) {
    case Stage::recover:
      return progress.recovered ? Decision(EndStage{}) : Recover{errand.leave};
    case Stage::finish_boot:
      return progress.recovered || disk().trial || !disk().pending ? Decision(EndStage{}) : Recover{Leave::staging};
    case Stage::update:
      return plan_and_apply(facts);
    case Stage::trial:
      return await_verdict(facts);
    case Stage::report:
      return Report{};
    case Stage::reboot:
      return reboot_if_pending(facts);
    case Stage::force_reboot:
      return memory.has_asked_for_reboot ? Decision(EndStage{}) : Reboot{"completing first boot"};
    case Stage::after_update:
      if (memory.passed_hooks.contains(Hook::after_update)) break;
      return disk().phase == Phase::idle && is<Boot>(disk().runtime) ? Decision(RunHook{Hook::after_update})
                                                                     : EndStage{};
    case Stage::forget_failure:
      return forget_failure(facts);
  }
  return EndStage{};
}

}  // namespace mcd::lifecycle
