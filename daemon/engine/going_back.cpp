// The Updater's steps for a trial: its verdict, and the way back.
#include <fmt/core.h>

#include "daemon/engine/updater.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::engine {

using namespace lifecycle;

bool Updater::is_on(const Trial& judged) const {
  return phase_of(state_, runtime_) == Phase::on_trial && state_.trial->is_same_as(judged);
}

void Updater::note(const Trial& learned) {
  begin();
  if (!is_on(learned)) return;
  state_.trial->was_ready = state_.trial->was_ready || learned.was_ready;
  if (!learned.sick_peer.empty()) state_.trial->sick_peer = learned.sick_peer;
  disk_.save_trial(state_.trial);
}

void Updater::note_reboot(plan::RebootMethod method) {
  begin();
  if (!state_.has_trial<Trial::Testing>()) throw std::runtime_error("the update has no trial");
  state_.trial->reboot = method;
  disk_.save_trial(state_.trial);
}

// A second OS update, or another operator's, would push that deployment out.
void Updater::note_origin(const std::string& deployment) {
  if (!state_.trial) return;
  auto& trial = *state_.trial;
  if (!trial.origin) {
    // An update with no trial may have left it unpinned, and then a second one has replaced it.
    if (!os_->has_boot_entry(deployment)) return;
    trial.origin = deployment;
    trial.origin_config = state_.pending->target.config;
    disk_.save_trial(trial);
  }
  log::warn_on_failure("pin the old deployment", [&] { os_->protect(*trial.origin); });
}

void Updater::release_origin_unless(const std::optional<Trial>& next) {
  if (os_ == nullptr || !state_.trial || !state_.trial->origin || (next && next->origin)) return;
  log::warn_on_failure("unpin the old deployment", [&] { os_->protect(""); });
}

void Updater::store_trial(std::optional<Trial> trial) {
  release_origin_unless(trial);
  disk_.save_trial(trial);
  state_.trial = std::move(trial);
}

// Each deployment has its own /etc, so the old one knows nothing of an update that was made in the new one.
bool Updater::is_superseded(const std::string& deployment) const {
  const auto& trial = *state_.trial;
  const auto held = disk_.load_current().target;
  if (!held || held->name() == trial.target) return false;
  return deployment != trial.origin || held->config->name != trial.origin_config;
}

void Updater::drop_trial() {
  begin();
  if (state_.trial) take(step::RecordTrial{.why_dropped = "machine-config-daemon has the node"});
  save_pending();
}

void Updater::allow_second_try(const Trial& judged) {
  begin();
  auto& rejected = state_.rejected;
  if (!rejected || !rejected->old_trial || rejected->old_trial->target != judged.target) return;
  log::info(fmt::format("the node has recovered, so {} is tried once more", rejected->target.config));
  rejected->second_try = Rejection::SecondTry::due;
  rejected->old_trial.reset();
  disk_.save_rejection(rejected);
}

std::string Updater::accept(const std::string& who) {
  begin();
  if (!state_.has_trial<Trial::Testing>()) {
    throw std::runtime_error(state_.trial ? "the trial has failed already, and the node is going back"
                                          : "no update is on trial");
  }
  const auto trial = *state_.trial;
  if (!is_on(trial)) {
    throw std::runtime_error(fmt::format("the trial of {} begins once that is in effect", trial.target.config));
  }
  conclude(trial, {.summary = who + " ended the trial before its verdict"});
  return trial.target.config;
}

void Updater::reboot_for_trial(const std::string& cause) {
  using Type = rendering::Action::Type;
  const auto& trial = *state_.trial;
  state_.pending = {
      trial.target, runtime_, {{Type::drain, "", {cause}}, {Type::reboot, "", {cause}}}, trial.by, trial.by};
}

Outcome Updater::conclude(const Trial& judged, const Verdict& verdict) {
  begin();
  if (!is_on(judged)) return {};
  const auto& config = judged.target.config;
  const bool doubts_reboot = !verdict.is_healthy && state_.trial->earns_full_boot();
  if (doubts_reboot || !verdict.doubted_jobs.empty()) {
    const auto reason = fmt::format("{}; one {} boot decides whether {} is the cause", verdict.summary,
                                    doubts_reboot ? "full" : "more", config);
    log::warn(reason);
    state_.trial->doubted_jobs = verdict.doubted_jobs;
    state_.trial->awaits_second_boot = true;
    disk_.save_trial(state_.trial);
    if (doubts_reboot) tell(Event::reboot, Ending::failed, judged.target, reason);
    reboot_for_trial(doubts_reboot ? "a failure after a fast reboot" : *verdict.doubted_jobs.begin());
    return advance();
  }
  std::optional<Trial> next;
  if (is<Trial::GoneBack>(judged.stage)) {
    if (verdict.is_healthy) log::info("the node is healthy again on " + config);
    if (const auto rejected = state_.rejected ? after_old_verdict(*state_.rejected, judged, verdict) : std::nullopt) {
      if (!verdict.is_healthy) log::error(rejected->reason);
      disk_.save_rejection(state_.rejected = rejected);
      record_result(result_of(*rejected));
    }
  } else if (verdict.is_healthy) {
    log::info(config + " has passed its trial");
    if (!verdict.summary.empty()) log::warn(verdict.summary);
    record_result({Result::Outcome::applied, judged.target, verdict.summary, false, judged.working_units});
  } else {
    next = state_.trial;
    next->stage = Trial::Failed{verdict.summary + verdict.details};
    next->symptom = verdict.symptom;
  }
  auto reason = verdict.summary;
  // The two configs may have one name, and then this verdict would read as the update's.
  if (is<Trial::GoneBack>(judged.stage)) {
    reason = "this is the old config, after the rollback" + (reason.empty() ? "" : ": " + reason);
  }
  const bool goes_back = next.has_value();
  take(step::RecordTrial{std::move(next)});
  if (!goes_back) tell(Event::trial, verdict.is_healthy ? Ending::passed : Ending::failed, judged.target, reason);
  return advance();
}

bool Updater::take(const step::RecordTrial& step) {
  const auto target = state_.trial ? state_.trial->target : TargetName();
  if (!step.warning.empty()) {
    log::warn(step.warning);
    record_result({Result::Outcome::applied, target, step.warning});
  }
  store_trial(step.trial);
  if (!step.warning.empty()) tell(Event::trial, Ending::failed, target, step.warning);
  if (!step.why_dropped.empty()) tell(Event::trial, Ending::dropped, target, step.why_dropped);
  if (const auto* failed = step.trial ? std::get_if<Trial::Failed>(&step.trial->stage) : nullptr) {
    log::error(fmt::format("{} has failed its trial: {}", step.trial->target.config, failed->reason));
    tell(Event::trial, Ending::failed, step.trial->target, failed->reason);
  }
  return true;
}

bool Updater::take(const step::GoBackOs&) {
  auto& trial = *state_.trial;
  ++std::get<Trial::Failed>(trial.stage).attempts;
  disk_.save_trial(trial);
  try {
    if (os_ == nullptr) throw std::runtime_error("this root has no ostree deployment");
    os_->return_to(*trial.origin);
  } catch (const std::runtime_error& error) {
    const auto reason = fmt::format("cannot go back to the old deployment: {}", error.what());
    log::error(reason);
    tell(Event::rollback, Ending::failed, {}, reason);
    return true;
  }
  tell(Event::rollback, Ending::started, {}, "the old deployment boots next, and then the files go back");
  reboot_for_trial("a failed trial");
  return true;
}

bool Updater::take(const step::GoBackFiles& step) {
  disk_.finish_journal();
  if (const auto origin = state_.trial->origin) {
    try {
      if (const auto left_behind = os_->bring_back_writes()) {
        log::error(*left_behind);
        std::get<Trial::Failed>(state_.trial->stage).reason.insert(0, *left_behind + "; ");
        disk_.save_trial(state_.trial);
      }
      // With the failed deployment gone, neither the boot loader nor greenboot can swap the two again.
      os_->return_to(*origin);
    } catch (const std::runtime_error& error) {
      log::warn(fmt::format("cannot delete or pin the failed deployment: {}", error.what()));
      if (step.has_another_attempt) {
        ++std::get<Trial::Failed>(state_.trial->stage).attempts;
        return true;
      }
    }
  }
  const auto trial = *state_.trial;
  const auto way_back = plan_way_back(trial.by);
  if (!way_back) {
    return take(step::KeepFailedUpdate{trial.origin ? "the old config cannot be applied, although its OS has booted"
                                                    : "the old config cannot be applied"});
  }
  if (digest_of(way_back->target) == trial.digest) return take(step::KeepFailedUpdate{"it is the old config too"});
  commit_way_back(*way_back, after_going_back(trial, *way_back, std::get<Boot>(runtime_)));
  log::warn("the files are back at " + way_back->target.config->name);
  return true;
}

bool Updater::take(const step::KeepFailedUpdate& step) {
  state_.rejected = rejection_of(*state_.trial, fmt::format("stays on it, as {}", step.cause));
  disk_.save_rejection(state_.rejected);
  record_result(result_of(*state_.rejected));
  tell(Event::rollback, Ending::failed, {}, state_.rejected->reason);
  return take(step::RecordTrial{});
}

}  // namespace mcd::engine
