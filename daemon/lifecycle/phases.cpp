#include "daemon/lifecycle/phases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace mcd::lifecycle {
namespace {

using rendering::Action;
using ToStage = PendingOs::ToStage;

// A power cut between staging and shutdown loses the deployment and leaves no error, so there is a second attempt.
constexpr int max_os_attempts = 2;
// A node that keeps rebooting, by a watchdog or a panic, never reaches its deadline.
constexpr int max_boots_on_trial = 3;
// greenboot reboots a new deployment by a count of its own, 3 by default, and then falls back.
constexpr int max_boots_beside_greenboot = 10;
// The tries at booting the old deployment again. A kill or a power cut uses one up.
constexpr int max_attempts_to_go_back = 3;
constexpr const char* superseded = "another program has applied a config since";

// A daemon that could not reach systemd knew no boot ID, and nothing says that the node has rebooted since.
bool is_from_an_earlier_boot(const PendingUpdate& update, const Runtime& runtime) {
  return is<Boot>(runtime) && !is_same_boot(update.runtime, runtime) && !is<Unreachable>(update.runtime);
}

bool has_actions_due(const PendingUpdate& update) {
  const auto& actions = update.actions;
  return !is<Boot>(update.runtime) || (!actions.empty() && !update.reboots()) ||
         std::ranges::any_of(actions, is_for_a_service);
}

step::StageOs stage_again(PendingUpdate update, const Runtime& runtime, std::string warning) {
  update.runtime = runtime;
  update.os->stage = ToStage();
  update.reboot.rule_out_all("the last boot did not have the update's OS");
  return {.update = std::move(update), .warning = std::move(warning)};
}

step::AwaitFullReboot await_full_reboot(PendingUpdate update, const Runtime& runtime, const std::string& cause) {
  update.reboot.rule_out_all("a fast reboot was not enough");
  auto warning = fmt::format("{} needs a full reboot, as {}", update.target.config, cause);
  return {after_actions(std::move(update), runtime), std::move(warning)};
}

// Nothing if the boot counts as a full one would. The agent may have asked for a fast one, and so may anyone else.
std::optional<Step> judge_fast_boot(const State& state, const BootFacts& boot) {
  const auto& update = *state.pending;
  const bool is_soft = boot_id_of(update.runtime) == boot_id_of(boot.runtime);
  const auto& trial = state.trial;
  const bool is_own =
      trial && trial->earns_full_boot() && (!trial->awaits_second_boot || is_same_boot(trial->boot, boot.runtime));
  if (!update.reboots() || (!is_soft && !is_own)) return std::nullopt;
  const bool has_left = update.os && boot.os.value().deployment != update.os->origin;
  const auto full_reboot = [&](const std::string& cause) {
    auto step = await_full_reboot(update, boot.runtime, cause);
    if (has_left) step.origin = update.os->origin;
    return step;
  };
  if (!update.os || !boot.os->mismatch) {
    if (!is_soft || update.reboot.allows(plan::RebootMethod::soft)) return std::nullopt;
    auto step = full_reboot("a soft reboot is not enough for it");
    step.update.os.reset();
    return step;
  }
  const auto& booted = *boot.os;
  if (booted.upstream_has_moved_on || !update.has_os<PendingOs::Staged>()) return std::nullopt;
  if (has_left || (is_soft && is_own && booted.has_new_entry))
    return full_reboot("after a fast one, " + *booted.mismatch);
  // Its deployment is finalized by now, and would miss whatever is written in /etc until the full reboot.
  if (!is_soft || booted.finalization_error) return std::nullopt;
  return stage_again(update, boot.runtime,
                     "a soft reboot has kept the old OS; staging " + update.target.config + " again");
}

// A boot has restarted every service, so only the OS can still be pending.
Step judge_boot(const State& state, const BootFacts& boot) {
  if (auto step = judge_fast_boot(state, boot)) return std::move(*step);
  const auto& update = *state.pending;
  if (!update.os) return step::Accept{};
  const auto& booted = boot.os.value();
  const auto& config = update.target.config;
  if (!booted.mismatch) {
    return booted.deployment == update.os->origin ? step::Accept{} : step::Accept{.origin = update.os->origin};
  }
  if (booted.upstream_has_moved_on) {
    return step::Accept{
        fmt::format("another daemon has applied a config since {}, whose OS is no longer pending", config)};
  }
  if (booted.deployment != update.os->origin) {
    if (update.has_os<PendingOs::Staged>()) {
      return step::AbandonOs{
          fmt::format("the node booted a new deployment, but not the OS of {}: {}", config, *booted.mismatch)};
    }
    auto rest =
        stage_again(update, boot.runtime,
                    fmt::format("the node rebooted while the OS of {} was being staged; staging the rest", config));
    rest.origin = update.os->origin;
    return rest;
  }
  // The new deployment may not boot at all, and whoever chose the old one outranks the update. A trial fails on
  // counting such a boot.
  if (booted.has_new_entry) {
    const auto passed_over = fmt::format("the old deployment was booted instead of that of {}", config);
    const bool is_on_trial = state.trial && state.trial->origin.value_or(update.os->origin) == update.os->origin;
    if (is_on_trial) return step::Accept{passed_over, update.os->origin};
    return step::AbandonOs{passed_over + ", by the boot loader or a person"};
  }

  const auto old_os = fmt::format("the node booted its old OS instead of that of {}: {}", config, *booted.mismatch);
  if (const auto& error = booted.finalization_error; error && update.os->attempts > 0) {
    return step::AbandonOs{fmt::format("{}; possible root cause: {}", old_os, *error), *error};
  }
  if (update.os->attempts >= max_os_attempts) {
    return step::AbandonOs{old_os + "; no finalization error was logged, and the attempts are used up"};
  }
  return stage_again(
      update, boot.runtime,
      fmt::format("the node booted its old OS, and no finalization error was found; staging {} again", config));
}

Step count_boot(Trial trial, const BootFacts& boot) {
  const auto& setup = boot.trial.setup;
  if (boot.trial.is_superseded) return step::RecordTrial{.why_dropped = superseded};
  // No judge would ever pass this trial, so the node's ordinary reboots would fail it in the end.
  const bool is_back = boot.trial.deployment == trial.origin;
  if (setup.judge == TrialSetup::Judge::masked && trial.by == Initiator::command && !is_back)
    return step::RecordTrial{.why_dropped = "the host's judge is masked"};
  trial.boot = std::get<Boot>(boot.runtime);
  // A fast boot does not count against the trial once a full one has followed.
  if (trial.awaits_second_boot && trial.earns_full_boot()) {
    trial.reboot = plan::RebootMethod::full;
    trial.boots = std::max(trial.boots - 1, 0);
  }
  trial.was_ready = trial.awaits_second_boot = false;
  trial.sick_peer.clear();
  // A boot in which nobody could have passed the trial does not count against it.
  if (trial.boots == 0 || trial.by == Initiator::daemon || setup.judge == TrialSetup::Judge::starts) ++trial.boots;
  if (!is<Trial::Testing>(trial.stage)) return step::RecordTrial{std::move(trial)};
  const bool has_greenboot = setup.has_greenboot && trial.origin;
  // The boot that the trial itself asked for does not count against it.
  const int max_boots =
      (has_greenboot ? max_boots_beside_greenboot : max_boots_on_trial) + (trial.has_had_second_boot() ? 1 : 0);
  if (is_back && has_greenboot) {
    trial.stage = Trial::FallingBack();
  } else if (is_back) {
    trial.stage = Trial::Failed{"the boot loader or a person booted the old deployment again"};
  } else if (trial.boots > max_boots) {
    const auto failure = fmt::format("the node rebooted {} times and was never healthy", max_boots);
    if (setup.only_reports) return step::RecordTrial{.warning = only_reported(failure)};
    trial.stage = Trial::Failed{failure};
  }
  return step::RecordTrial{std::move(trial)};
}

Step go_back(const Trial& trial, const TrialFacts& facts) {
  if (facts.is_superseded) return step::RecordTrial{.why_dropped = superseded};
  const bool has_attempt = std::get<Trial::Failed>(trial.stage).attempts < max_attempts_to_go_back;
  if (!trial.origin || facts.deployment == trial.origin) return step::GoBackFiles{has_attempt};
  if (has_attempt) return step::GoBackOs{};
  return step::KeepFailedUpdate{"the old deployment could not be booted again"};
}

// What `earlier` still needed is needed after this update too.
void inherit(PendingUpdate& update, const PendingUpdate& earlier) {
  if (update.reboots()) {
    update.actions = rendering::merge_actions(earlier.actions, update.actions);
    for (const auto method : {plan::RebootMethod::soft, plan::RebootMethod::kexec}) {
      if (earlier.reboots() && !earlier.reboot.allows(method))
        update.reboot.rule_out(method, "an earlier update still needs more");
    }
  } else {
    const auto listed = std::exchange(update.reboot, earlier.reboot);
    for (const auto method : earlier.reboot.fast) {
      if (!listed.allows(method)) update.reboot.rule_out(method, "the settings no longer list it");
    }
    // Not merged: a reboot that is put off must not hold up this update's reloads.
    update.actions.insert(update.actions.end(), earlier.actions.begin(), earlier.actions.end());
  }
  if (!earlier.os) return;
  if (update.os) {
    update.os->origin = earlier.os->origin;
  } else {
    update.os = earlier.os;
    if (!is_same_boot(earlier.runtime, update.runtime)) update.os->stage = ToStage();
  }
}

}  // namespace

Phase phase_of(const State& state, const Runtime& runtime) {
  if (state.journal && state.journal != JournalPhase::committed) return Phase::interrupted;
  if (state.revert) return Phase::reverting;
  if (const auto& update = state.pending) {
    if (update->has_os<PendingOs::GivenUp>()) return Phase::abandoning_os;
    if (is_from_an_earlier_boot(*update, runtime)) return Phase::rebooted;
    if (update->has_os<ToStage>()) return Phase::os_to_stage;
    if (is<Boot>(runtime) && has_actions_due(*update)) return Phase::actions_due;
  }
  const auto* trial = state.trial && !state.pending && is<Boot>(runtime) ? &*state.trial : nullptr;
  if (trial != nullptr && is<Trial::Failed>(trial->stage)) return Phase::going_back;
  if (trial != nullptr && !is_same_boot(trial->boot, runtime)) return Phase::booted_on_trial;
  if (state.journal) return Phase::cleaning_up;
  if (!state.pending) return trial != nullptr ? Phase::on_trial : Phase::idle;
  return is<Boot>(runtime) ? Phase::awaiting_reboot : Phase::awaiting_boot;
}

bool is_at_rest(Phase phase) {
  return phase == Phase::idle || phase == Phase::awaiting_reboot || phase == Phase::awaiting_boot ||
         phase == Phase::on_trial;
}

Step next_step(const State& state, const BootFacts& boot) {
  const bool can_revert = state.journal == JournalPhase::committed;
  switch (phase_of(state, boot.runtime)) {
    case Phase::interrupted:
      throw std::logic_error("an update went on before its journal was recovered");
    case Phase::os_to_stage:
      return step::StageOs{*state.pending, can_revert};
    case Phase::actions_due:
      return step::RunActions{can_revert};
    case Phase::rebooted:
      return judge_boot(state, boot);
    case Phase::reverting:
      return step::Revert{};
    case Phase::abandoning_os:
      return std::get<PendingOs::GivenUp>(state.pending->os->stage);
    case Phase::booted_on_trial:
      return count_boot(*state.trial, boot);
    case Phase::going_back:
      return go_back(*state.trial, boot.trial);
    case Phase::on_trial:
    case Phase::cleaning_up:
    case Phase::awaiting_reboot:
    case Phase::awaiting_boot:
    case Phase::idle:
      break;
  }
  return step::Finish{};
}

bool leaves_pending(const State& state, const Runtime& runtime, Leave leave, const std::function<BootFacts()>& look) {
  const auto& update = state.pending;
  if (!update || leave == Leave::nothing) return false;
  if (update->os) return leave != Leave::staging || !is<step::Accept, step::AwaitFullReboot>(next_step(state, look()));
  // The services are ordered after the caller, so a restart of one in this boot would wait for the caller for ever.
  return leave == Leave::os_and_services && is<Boot>(runtime) && is_same_boot(update->runtime, runtime);
}

bool may_have_lost_files(const State& state, const Runtime& runtime, const std::function<BootedFiles()>& look) {
  const auto& update = state.pending;
  if (phase_of(state, runtime) != Phase::rebooted || !update->has_os<ToStage>()) return false;
  const auto booted = look();
  return booted.deployment != update->os->origin && !booted.is_superseded;
}

bool must_reboot_for_trial(const State& state) {
  const bool needs_one = state.trial && (!state.has_trial<Trial::Testing>() || state.trial->awaits_second_boot);
  return needs_one && state.pending && state.pending->reboots();
}

CommitRecords after_commit(const State& state, const plan::Plan& plan, const Runtime& runtime,
                           const std::string& deployment) {
  const auto& earlier = state.pending;
  PendingUpdate update{plan.target.name(), runtime, plan.actions, plan.by};
  if (update.reboots()) update.rebooted_by = plan.by;
  update.reboot = plan.reboot;
  if (earlier && earlier->rebooted_by == Initiator::daemon) update.rebooted_by = Initiator::daemon;
  // Only a reboot of the daemon's must not be taken for done by whichever boot is seen next.
  if (!is<Boot>(runtime)) update.runtime = update.rebooted_by == Initiator::daemon ? Runtime(Unreachable()) : Offline();
  if (plan.os) update.os = PendingOs{.transition = *plan.os, .origin = deployment};

  // An OS that is given up is not inherited. On an offline tree nothing is running that could be stale.
  const bool is_way_back = earlier && earlier->has_os<PendingOs::GivenUp>();
  const bool inherits = earlier && !is_way_back && (earlier->os || is<Boot>(earlier->runtime));
  if (inherits) inherit(update, *earlier);
  if (!update.reboots()) update.reboot = {};

  CommitRecords records{.result = {Result::Outcome::applied, update.target}};
  using Fallback = CommitRecords::Fallback;
  if (update.os) records.fallback = inherits && earlier->os ? Fallback::keep : Fallback::previous_config;
  if (update.os || !update.actions.empty()) records.pending = std::move(update);

  // An update that only mends drift leaves the trial open.
  if (state.has_trial<Trial::Testing>() && plan.keeps_config() && !plan.os && !is_way_back) {
    records.trial = state.trial;
    records.fallback = Fallback::keep;
  }

  // Going back, adopting a config and mending drift say nothing new about a rejected update, so its rejection stays.
  const bool is_adoption = plan.keeps_config() && !plan.os && plan.actions.empty();
  const bool mends_drift = plan.keeps_config() && state.rejected && state.rejected->digest &&
                           state.rejected->digest != digest_of(plan.target);
  if (state.rejected && (is_way_back || is_adoption || mends_drift)) {
    records.rejected = state.rejected;
    records.result = result_of(*state.rejected);
  }
  return records;
}

// The fallback is the last config that was current with the booted OS.
void settle_fallback(CommitRecords& records, const plan::Plan& plan, bool has_fallback) {
  using Fallback = CommitRecords::Fallback;
  if (records.fallback == Fallback::none || (records.fallback == Fallback::keep && has_fallback)) return;
  const bool leaves_a_config = plan.records_config && plan.previous && !plan.keeps_config();
  records.fallback = leaves_a_config ? Fallback::previous_config : Fallback::none;
}

std::string only_reported(const std::string& failure) {
  return "the update stays, as [health] only reports, but " + failure;
}

Result result_of(const Rejection& rejection) {
  const bool is_of_the_os = rejection.cause == Rejection::Cause::os;
  return {is_of_the_os ? Result::Outcome::os_failed : Result::Outcome::failed, rejection.target, rejection.reason};
}

PendingUpdate after_staging(PendingUpdate update, Staged staged, std::string deployment) {
  update.os->stage = PendingOs::Staged{std::move(deployment)};
  // Only a staged deployment can be lost to a power cut, so without one there is no second attempt.
  update.os->attempts = staged == Staged::deployment ? update.os->attempts + 1 : max_os_attempts;
  if (staged == Staged::nothing_to_boot) update.os.reset();
  return update;
}

PendingUpdate after_actions(PendingUpdate update, const Runtime& runtime) {
  update.runtime = runtime;
  std::erase_if(update.actions, is_for_a_service);
  if (!update.reboots()) update.actions.clear();
  return update;
}

bool keeps_deployment(const PendingUpdate& failed, const std::optional<PendingUpdate>& earlier) {
  return earlier && earlier->os && failed.has_os<PendingOs::Staged>() &&
         earlier->os->transition.to == failed.os->transition.to;
}

bool is_for_a_service(const Action& action) {
  return action.type != Action::Type::drain && action.type != Action::Type::reboot;
}

}  // namespace mcd::lifecycle
