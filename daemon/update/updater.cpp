#include "daemon/update/updater.hpp"

#include <fmt/core.h>

#include "daemon/os/originals.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/error.hpp"

namespace mcd::update {
namespace {

// The paths that were edited by hand come first, since only the first few are kept.
TrailEntry with_changes(TrailEntry entry, const plan::Plan& plan, const std::vector<KeptEdit>& edits) {
  for (const bool edited : {true, false}) {
    for (const auto& change : plan.changes) {
      if (change.overwrites_edit == edited) entry.paths.push_back(change.entry.path);
    }
  }
  for (const auto& action : plan.actions) {
    if (!plan.is_repair) entry.actions.push_back(describe(action));
  }
  if (!edits.empty()) entry.edit_sets = {edits.front().set};
  entry.is_new_config = plan.records_config && !plan.keeps_config();
  return entry;
}

// An update that finds its arguments and packages in place changes no OS, and must note whose they are all the same.
void remember_originals(os::System& system, const plan::Plan& plan) {
  if (plan.os) return system.remember_originals(*plan.os);
  os::Transition transition{plan.previous ? plan.previous->config->os : rendering::OsSpec(), plan.target.config->os};
  if (transition.from == transition.to) return;
  transition.originals = os::originals_for(system, transition, plan.provisioned_os);
  system.remember_originals(transition);
}

}  // namespace

using Recovery = Outcome::Recovery;

Updater::Updater(const Parts& parts, LockTimeout timeout, std::string cause)
    : store_(parts.store),
      services_(parts.services),
      os_(parts.os),
      trail_(parts.trail),
      cause_(std::move(cause)),
      lock_(store_.lock(fsops::Lock::Mode::exclusive, timeout)) {}

void Updater::begin() {
  state_ = store_.load();
  boot_id_ = services_.boot_id();
  outcome_ = {};
  failed_action_.reset();
  failure_.reset();
}

TrailEntry::Kind Updater::kind_of(const plan::Plan& plan) { return plan.is_repair ? Event::repair : Event::apply; }

void Updater::tell(Event kind, Ending outcome, const plan::TargetName& target, const std::string& reason) {
  trail_.record({.kind = kind, .outcome = outcome, .to = target, .reason = reason, .boot_id = boot_id_});
}

std::string Updater::abandon_journal() {
  auto aside = store_.abandon_journal();
  tell(Event::recovery, Ending::abandoned, {}, "the journal was set aside, so the files may be a mix of two configs");
  return aside;
}

Outcome Updater::recover(Leave leave) {
  // Before any record is read, since a mix of two configs must be undone even when one of those is damaged.
  const auto journal = store_.journal();
  store_.recover_journal();
  begin();
  if (journal == JournalPhase::undo) {
    outcome_.recovery = Recovery::rolled_back;
    tell(Event::recovery, Ending::undone, {}, "an update was interrupted, and its files were taken back");
  }

  // The kubelet waits for early boot's recovery, and a node whose update was taken back is whole.
  if (leave != Leave::nothing && state_.revert) {
    take(step::Revert{});
    log::warn(failure_->what());
    return {.recovery = Recovery::rolled_back};
  }
  restore_lost_files();
  if (leaves(leave)) return leave_pending();

  if (journal && journal != JournalPhase::undo) outcome_.recovery = Recovery::completed;
  auto outcome = advance(leave);
  // `advance` only warns when the clean-up fails. For a recovery that is the whole job, so it is repeated, and may
  // throw.
  store_.recover_journal();
  store_.finish_journal();
  if (outcome.recovery == Recovery::completed)
    tell(Event::recovery, Ending::completed, {}, "cleaned up after an interrupted update");
  return outcome;
}

void Updater::finish_journal() {
  store_.finish_journal();
  state_.journal.reset();
}

bool Updater::leaves(Leave leave) const {
  return leaves_pending(state_, boot_id_, leave, [this] { return boot_facts(); });
}

Outcome Updater::leave_pending() {
  const auto& update = *state_.pending;
  log::info(fmt::format("leaving the {} of {} to the daemon, or to `mcd-agent recover`", update.os ? "OS" : "actions",
                        update.target.config));
  if (!update.os || (update.os->staged && update.boot_id == boot_id_)) outcome_.pending = update.actions;
  return std::move(outcome_);
}

// Staging the rest may need the network and the pull secret, and the kubelet needs its files before that.
void Updater::restore_lost_files() {
  const auto& update = state_.pending;
  const auto look = [&] { return BootedFiles{os_->booted_deployment(), store_.holds_other_than(update->target)}; };
  if (os_ == nullptr || !may_have_lost_files(state_, boot_id_, look)) return;
  finish_journal();
  const auto repair = store_.plan_lost_files();
  if (!repair) return;
  log::warn(fmt::format("the node booted a half-made deployment; putting back {} paths of {}", repair->changes.size(),
                        update->target.config));
  commit(*repair, std::nullopt, {.kind = Event::repair, .reason = "the node booted a half-made deployment"});
  finish_journal();
  outcome_.changed_files = true;
}

Outcome Updater::apply(const plan::Plan& plan, const std::function<void(const std::vector<KeptEdit>&)>& committed) {
  begin();
  commit(plan);
  try {
    if (committed) committed(outcome_.edits);
    return advance();
  } catch (const UpdateFailed&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (store_.journal() != JournalPhase::committed || plan.os || failed_action_) {
      const auto reason = fmt::format("{}; the update is unfinished: run `mcd-agent recover`", error.what());
      tell(kind_of(plan), Ending::failed, plan.target.name(), reason);
      throw std::runtime_error(reason);
    }
    log::warn(fmt::format("{}; the files are applied, and `mcd-agent recover` will finish the rest", error.what()));
    return {.edits = std::move(outcome_.edits), .pending = plan.actions};
  }
}

Updater::Prepared Updater::prepare_commit(const plan::Plan& plan) {
  if (state_.journal || state_.revert) {
    throw std::runtime_error("an unfinished transaction is in the way; run `mcd-agent recover`");
  }
  if (plan.is_repair) return {};
  if (state_.trial && state_.trial->stage == Trial::Stage::failed && !boot_id_.empty()) {
    throw std::runtime_error(
        fmt::format("{} has failed its trial, and the node is going back; run `mcd-agent judge` first",
                    state_.trial->target.config));
  }
  auto records = after_commit(state_, plan, boot_id_, plan.os ? os_->booted_deployment() : "");
  const bool begins_trial = !boot_id_.empty() && needs_trial(records, state_, plan);
  if (begins_trial) {
    begin_trial(records, state_, plan, boot_id_, services_.states_of(units_to_watch(plan)));
  }
  if (os_ != nullptr) remember_originals(*os_, plan);
  // Before the commit, since they are also what recovers from a power cut in it.
  if (!boot_id_.empty() && (plan.in_cluster || records.pending)) services_.leave_boot_units();
  return {std::move(records), begins_trial};
}

void Updater::commit(const plan::Plan& plan) {
  Prepared prepared;
  try {
    prepared = prepare_commit(plan);
  } catch (const std::runtime_error& error) {
    tell(kind_of(plan), Ending::refused, plan.target.name(), error.what());
    throw;
  }
  commit(plan, std::move(prepared.records), {.kind = kind_of(plan), .reason = cause_});
  if (plan.is_repair) return;
  if (prepared.begins_trial) tell(Event::trial, Ending::started, plan.target.name());
  // A restart may end this very process, and keep it from coming back.
  if (state_.trial && state_.pending && !state_.pending->reboots()) {
    log::warn_on_failure("have the host judge the trial too", [&] { services_.start_judge(); });
  }
}

void Updater::commit(const plan::Plan& plan, std::optional<CommitRecords> records, TrailEntry entry) {
  entry.from = plan.previous ? plan.previous->name() : plan::TargetName();
  entry.to = plan.target.name();
  entry.boot_id = boot_id_;
  try {
    outcome_.edits = store_.commit(plan, records);
  } catch (const std::runtime_error& error) {
    entry.outcome = Ending::failed;
    entry.reason = error.what();
    trail_.record(std::move(entry));
    throw;
  }
  trail_.record(with_changes(std::move(entry), plan, outcome_.edits));
  state_.journal = JournalPhase::committed;
  if (!records) return;
  state_.pending = std::move(records->pending);
  state_.rejected = std::move(records->rejected);
  state_.trial = std::move(records->trial);
}

void Updater::commit_way_back(const plan::Plan& plan, CommitRecords records) {
  const std::string failed = records.rejected && records.rejected->cause == Rejection::Cause::health ? "trial" : "OS";
  commit(plan, std::move(records), {.kind = Event::rollback, .reason = fmt::format("the update's {} failed", failed)});
  // The way back is never reverted.
  finish_journal();
  outcome_.changed_files = true;
}

Outcome Updater::advance(Leave leave) {
  if (state_.pending && state_.pending->os && os_ == nullptr && !state_.revert) {
    throw std::runtime_error(
        fmt::format("the OS of {} is still pending, but this root has no ostree deployment; name it with --sysroot",
                    state_.pending->target.config));
  }
  while (std::visit([this](const auto& step) { return take(step); }, next_step(state_, boot_facts()))) {
    // Going back makes new actions pending.
    if (phase_of(state_, boot_id_) == Phase::actions_due && leaves(leave)) return leave_pending();
  }
  if (failure_) throw UpdateFailed(*failure_);
  return std::move(outcome_);
}

BootFacts Updater::boot_facts() const {
  BootFacts facts{boot_id_};
  const auto phase = phase_of(state_, boot_id_);
  if (phase == Phase::booted_on_trial || phase == Phase::going_back) {
    facts.trial.is_superseded = store_.holds_other_than(state_.trial->target);
    facts.trial.setup = services_.trial_setup();
    if (!state_.trial->origin.empty() && os_ != nullptr) facts.trial.deployment = os_->booted_deployment();
  } else if (phase == Phase::rebooted && state_.pending->os) {
    auto& booted = facts.os.emplace(BootedOs{.deployment = os_->booted_deployment()});
    const auto mismatches = os_->mismatches(state_.pending->os->transition);
    if (mismatches.empty()) return facts;
    booted.mismatch = mismatches.front().message;
    booted.finalization_error = os_->finalization_error();
    booted.upstream_has_moved_on = store_.upstream_has_moved_on();
  }
  return facts;
}

bool Updater::take(const step::StageOs& step) {
  if (!step.warning.empty()) log::warn(step.warning);
  state_.pending = step.update;
  const auto& transition = step.update.os->transition;
  auto staged = Staged::nothing_to_boot;
  try {
    const bool differs = !os_->mismatches(transition).empty();
    os_->stage(transition, store_.managed());
    if (differs && os_->is_booted()) staged = os_->has_pending() ? Staged::deployment : Staged::boot_entry_was_right;
    outcome_.staged_os = differs && staged != Staged::boot_entry_was_right;
  } catch (const std::exception& error) {
    auto reason = fmt::format("failed to update OS to {}: {}", step.update.target.config, error.what());
    if (step.can_revert) {
      begin_revert(step.update, std::move(reason));
    } else {
      state_.pending->os->failure = std::move(reason);
    }
    return true;
  }
  state_.pending = after_staging(step.update, staged);
  return true;
}

bool Updater::take(const step::RunActions& step) {
  const auto update = *state_.pending;
  state_.pending = after_actions(update, boot_id_);
  for (const auto& action : update.actions) {
    if (!is_for_a_service(action)) continue;
    outcome_.done.push_back(action);
    try {
      services_.run(action);
    } catch (const std::runtime_error& error) {
      auto reason = fmt::format("could not apply update: {} failed: {}", describe(action), error.what());
      failed_action_ = action.type;
      if (step.can_revert) {
        begin_revert(*state_.pending, std::move(reason));
        break;
      }
      // There is nothing to go back to, and an action that stayed pending would keep every later config out.
      log::error(reason);
      tell(Event::apply, Ending::failed, update.target, reason);
      if (!failure_) failure_.emplace(reason + "; the files stay as they are", update.target, action.type);
    }
  }
  return true;
}

bool Updater::take(const step::Accept& step) {
  if (!step.warning.empty()) log::warn(step.warning);
  outcome_.rebooted = state_.pending->reboots();
  if (outcome_.rebooted)
    tell(Event::apply, step.warning.empty() ? Ending::booted : Ending::dropped, state_.pending->target, step.warning);
  state_.pending.reset();
  if (!state_.trial) return true;
  // The trial's next step writes its record, so the journal and the pending update must be gone from the disk first.
  if (!step.origin.empty()) {
    state_.trial->origin = step.origin;
    store_.save_trial(state_.trial);
  }
  finish_journal();
  store_.save_pending(std::nullopt);
  return true;
}

void Updater::begin_revert(PendingUpdate update, std::string reason) {
  update.actions = outcome_.done;
  state_.revert = Revert{std::move(reason), std::move(update)};
  store_.save_revert(state_.revert);
}

bool Updater::take(const step::Revert&) {
  const auto& failed = state_.revert->update;
  store_.revert_journal();
  restore_earlier_os(failed);
  auto reason = state_.revert->reason + "; the update was rolled back";
  for (const auto& action : failed.actions) {
    try {
      if (failed.boot_id == boot_id_) services_.run(action);
    } catch (const std::runtime_error& error) {
      reason += fmt::format("; {} fails on the old files too", describe(action));
      log::error(error.what());
    }
  }
  record_result({Result::Outcome::failed, failed.target, reason, true});
  // Before the record goes, so that a crash between the two repeats the entry and does not lose it.
  tell(Event::apply, Ending::reverted, failed.target, reason);
  store_.save_revert(std::nullopt);
  failure_.emplace(reason, failed.target, failed_action_);
  return false;
}

void Updater::restore_earlier_os(const PendingUpdate& failed) {
  auto earlier = store_.load().pending;
  if (keeps_deployment(failed, earlier)) return;
  if (failed.os && os_ != nullptr && os_->has_pending()) os_->drop_pending();
  if (!earlier || !earlier->os) return;
  earlier->os->staged = false;
  store_.save_pending(earlier);
}

// The update stays pending until its rejection is stored, so that no fault here lets it be tried again.
bool Updater::take(const step::AbandonOs& step) {
  auto& update = *state_.pending;
  update.os->failure = step.reason;
  update.os->finalization_error = step.finalization_error;
  store_.save_pending(update);
  tell(Event::apply, Ending::failed, update.target, step.reason);
  store_.finish_journal();

  // The files stay with the deployment that is booted, so they go back only if that is still the old one.
  const bool goes_back = os_->booted_deployment() == update.os->origin;
  const auto way_back = goes_back ? store_.plan_way_back(update.daemon_reboots) : std::nullopt;
  const auto reason = way_back ? fmt::format("{}; the files are back at {}", step.reason, way_back->target.config->name)
                               : step.reason + "; the files stay as they are";
  state_.rejected = Rejection{update.target, reason, step.finalization_error};
  failure_.emplace(reason, update.target, std::nullopt);
  if (way_back) {
    commit_way_back(*way_back, after_commit(state_, *way_back, boot_id_, ""));
  } else {
    store_.save_rejection(state_.rejected);
    record_result(result_of(*state_.rejected));
    take(step::RecordTrial{});
    state_.pending.reset();
  }
  state_.journal.reset();
  return true;
}

bool Updater::take(const step::Finish&) {
  auto& update = state_.pending;
  if (update && !update->os && update->actions.empty()) update.reset();
  if (update) outcome_.pending = update->actions;
  store_.save_pending(update);
  try {
    store_.finish_journal();
  } catch (const fsops::Error& error) {
    log::warn(fmt::format("{}; the update is complete, and `mcd-agent recover` will clean up", error.what()));
  }
  return false;
}

void Updater::hand_reboot_to_daemon() {
  auto state = store_.load();
  if (state.journal || !state.pending || !state.pending->reboots()) return;
  state.pending->daemon_reboots = true;
  store_.save_pending(state.pending);
}

void Updater::record_result(const Result& result) {
  log::warn_on_failure("record the result", [&] { store_.save_result(result); });
}

void Updater::record_success(const plan::TargetName& target) {
  store_.save_rejection(std::nullopt);
  record_result({Result::Outcome::applied, target});
}

}  // namespace mcd::update
