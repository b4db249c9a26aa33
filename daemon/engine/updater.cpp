#include "daemon/engine/updater.hpp"

#include <fmt/core.h>

#include "daemon/engine/planning.hpp"
#include "daemon/lifecycle/advice.hpp"
#include "daemon/os/originals.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/error.hpp"

namespace mcd::engine {

using namespace lifecycle;
using store::TrailEntry;

namespace {

// The paths that were edited by hand come first, since only the first few are kept.
TrailEntry with_changes(TrailEntry entry, const plan::Plan& plan, const std::vector<store::KeptEdit>& edits) {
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

Updater::Updater(const host::Parts& parts, host::LockTimeout timeout, std::string cause)
    : node_(parts),
      disk_(parts.disk),
      services_(parts.services),
      os_(parts.os),
      trail_(parts.trail),
      cause_(std::move(cause)),
      lock_(disk_.lock(fsops::Lock::Mode::exclusive, timeout)) {}

void Updater::begin() {
  state_ = disk_.load();
  runtime_ = services_.runtime();
  outcome_ = {};
  failed_action_.reset();
  failure_.reset();
}

TrailEntry::Kind Updater::kind_of(const plan::Plan& plan) { return plan.is_repair ? Event::repair : Event::apply; }

void Updater::tell(Event kind, Ending outcome, const plan::TargetName& target, const std::string& reason) {
  trail_.record({.kind = kind, .outcome = outcome, .to = target, .reason = reason, .boot_id = boot_id_of(runtime_)});
}

std::string Updater::abandon_journal() {
  auto aside = disk_.abandon_journal();
  tell(Event::recovery, Ending::abandoned, {}, "the journal was set aside, so the files may be a mix of two configs");
  return aside;
}

Outcome Updater::recover(Leave leave) {
  // Before any record is read, since a mix of two configs must be undone even when one of those is damaged.
  const auto journal = disk_.journal();
  disk_.recover_journal();
  begin();
  if (journal == JournalPhase::undo) {
    outcome_.recovery = Recovery::undone;
    tell(Event::recovery, Ending::undone, {}, "an update was interrupted, and its files were taken back");
  }

  // The kubelet waits for early boot's recovery, and a node whose update was taken back is whole.
  if (leave != Leave::nothing && state_.revert) {
    take(step::Revert{});
    log::warn(failure_->what());
    return {.recovery = Recovery::undone};
  }
  restore_lost_files();
  if (leaves(leave)) return leave_pending();

  if (journal && journal != JournalPhase::undo) outcome_.recovery = Recovery::completed;
  auto outcome = advance(leave);
  // `advance` only warns when the clean-up fails. For a recovery that is the whole job, so it is repeated, and may
  // throw.
  disk_.recover_journal();
  disk_.finish_journal();
  if (outcome.recovery == Recovery::completed)
    tell(Event::recovery, Ending::completed, {}, "cleaned up after an interrupted update");
  return outcome;
}

void Updater::finish_journal() {
  disk_.finish_journal();
  state_.journal.reset();
}

void Updater::save_pending() {
  if (!state_.trial && !(state_.pending && state_.pending->os)) disk_.clear(host::Disk::Mark::fallback);
  disk_.save_pending(state_.pending);
}

bool Updater::holds_other_than(const TargetName& target) const {
  const auto held = disk_.load_current().target;
  return held && held->name() != target;
}

// A way back that can never be taken must not keep every later config out.
std::optional<plan::Plan> Updater::plan_way_back(Initiator by) const {
  try {
    if (const auto fallback = disk_.load_fallback()) return make_plan(node_, *fallback, plan::intent::GoBack{by});
  } catch (const fsops::Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    log::error(fmt::format("cannot put the files back: {}", error.what()));
  }
  return std::nullopt;
}

bool Updater::leaves(Leave leave) const {
  return leaves_pending(state_, runtime_, leave, [this] { return boot_facts(); });
}

Outcome Updater::leave_pending() {
  const auto& update = *state_.pending;
  log::info(fmt::format("leaving the {} of {} to the daemon, or to `mcd-agent recover`", update.os ? "OS" : "actions",
                        update.target.config));
  if (!update.os || (update.has_os<PendingOs::Staged>() && is_same_boot(update.runtime, runtime_)))
    outcome_.pending = update.actions;
  return std::move(outcome_);
}

// Staging the rest may need the network and the pull secret, and the kubelet needs its files before that.
void Updater::restore_lost_files() {
  const auto& update = state_.pending;
  const auto look = [&] { return BootedFiles{os_->booted_deployment(), holds_other_than(update->target)}; };
  if (os_ == nullptr || !may_have_lost_files(state_, runtime_, look)) return;
  finish_journal();
  const auto held = disk_.load_current().target;
  const auto repair = held ? std::optional(make_plan(node_, *held, plan::intent::Repair())) : std::nullopt;
  if (!repair || repair->is_empty()) return;
  log::warn(fmt::format("the node booted a half-made deployment; putting back {} paths of {}", repair->changes.size(),
                        update->target.config));
  commit(*repair, std::nullopt, {.kind = Event::repair, .reason = "the node booted a half-made deployment"});
  finish_journal();
  outcome_.changed_files = true;
}

Outcome Updater::apply(const plan::Plan& plan,
                       const std::function<void(const std::vector<store::KeptEdit>&)>& committed) {
  begin();
  commit(plan);
  try {
    if (committed) committed(outcome_.edits);
    return advance();
  } catch (const UpdateFailed&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (disk_.journal() != JournalPhase::committed || plan.os || failed_action_) {
      const auto reason = fmt::format("{}; the update is unfinished: run `mcd-agent recover`", error.what());
      tell(kind_of(plan), Ending::failed, plan.target.name(), reason);
      throw std::runtime_error(reason);
    }
    log::warn(fmt::format("{}; the files are applied, and `mcd-agent recover` will finish the rest", error.what()));
    return {.edits = std::move(outcome_.edits), .pending = plan.actions};
  }
}

std::optional<CommitRecords> Updater::prepare_commit(const plan::Plan& plan) {
  if (state_.journal || state_.revert) {
    throw std::runtime_error("an unfinished transaction is in the way; run `mcd-agent recover`");
  }
  if (plan.is_repair) return {};
  if (state_.trial && state_.trial->has_failed() && is<Boot>(runtime_)) {
    throw std::runtime_error(
        fmt::format("{} has failed its trial, and the node is going back; run `mcd-agent judge` first",
                    state_.trial->target.config));
  }
  auto records = after_commit(state_, plan, runtime_, plan.os ? os_->booted_deployment() : "");
  outcome_.began_trial = is<Boot>(runtime_) && needs_trial(records, state_, plan);
  if (outcome_.began_trial) {
    begin_trial(records, state_, plan, std::get<Boot>(runtime_), services_.wanted_units(),
                [&](const auto& units) { return services_.states_of(units); });
  }
  if (records.pending && !records.trial) records.pending->reboot.rule_out_all("the update has no trial");
  if (os_ != nullptr) remember_originals(*os_, plan);
  // Before the commit, since they are also what recovers from a power cut in it.
  if (is<Boot>(runtime_) && (plan.by == Initiator::daemon || records.pending || outcome_.began_trial))
    services_.leave_boot_units(plan);
  return records;
}

void Updater::commit(const plan::Plan& plan) {
  std::optional<CommitRecords> records;
  try {
    records = prepare_commit(plan);
  } catch (const std::runtime_error& error) {
    tell(kind_of(plan), Ending::refused, plan.target.name(), error.what());
    throw;
  }
  commit(plan, std::move(records), {.kind = kind_of(plan), .reason = cause_});
  if (plan.is_repair) return;
  if (outcome_.began_trial) tell(Event::trial, Ending::started, plan.target.name());
  // A restart may end this very process, and keep it from coming back.
  if (state_.trial && (state_.pending ? !state_.pending->reboots() : outcome_.began_trial)) {
    log::warn_on_failure("have the host judge the trial too", [&] { services_.start_judge(); });
  }
}

void Updater::commit(const plan::Plan& plan, std::optional<CommitRecords> records, TrailEntry entry) {
  entry.from = plan.previous ? plan.previous->name() : plan::TargetName();
  entry.to = plan.target.name();
  entry.boot_id = boot_id_of(runtime_);
  try {
    if (records) settle_fallback(*records, plan, disk_.has(host::Disk::Mark::fallback));
    outcome_.edits = disk_.commit(plan, records);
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
  release_origin_unless(records->trial);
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
    if (phase_of(state_, runtime_) == Phase::actions_due && leaves(leave)) return leave_pending();
  }
  if (failure_) throw UpdateFailed(*failure_);
  return std::move(outcome_);
}

BootFacts Updater::boot_facts() const {
  BootFacts facts{runtime_};
  const auto phase = phase_of(state_, runtime_);
  if (phase == Phase::booted_on_trial || phase == Phase::going_back) {
    facts.trial.setup = services_.trial_setup();
    if (state_.trial->origin && os_ != nullptr) facts.trial.deployment = os_->booted_deployment();
    facts.trial.is_superseded = is_superseded(facts.trial.deployment);
  } else if (phase == Phase::rebooted && state_.pending->os) {
    auto& booted = facts.os.emplace(BootedOs{.deployment = os_->booted_deployment()});
    const auto mismatches = os_->mismatches(state_.pending->os->transition);
    if (mismatches.empty()) return facts;
    booted.mismatch = mismatches.front().message;
    booted.finalization_error = os_->finalization_error();
    const auto* staged = std::get_if<PendingOs::Staged>(&state_.pending->os->stage);
    booted.has_new_entry = staged != nullptr && os_->has_boot_entry(staged->deployment);
    // Upstream's daemon rewrites currentconfig, and knows nothing of the ledger.
    const auto held = disk_.load_current().target;
    const auto ledger = disk_.load_ledger();
    booted.upstream_has_moved_on = held && ledger && held->config->name != ledger->config;
  }
  return facts;
}

bool Updater::take(const step::StageOs& step) {
  if (!step.warning.empty()) log::warn(step.warning);
  state_.pending = step.update;
  const auto& transition = step.update.os->transition;
  if (step.origin) note_origin(*step.origin);
  auto staged = Staged::nothing_to_boot;
  std::optional<std::string> deployment;
  try {
    const bool differs = !os_->mismatches(transition).empty();
    os_->stage(transition, disk_.managed());
    if (differs && os_->is_booted()) {
      deployment = os_->pending_deployment();
      staged = deployment ? Staged::deployment : Staged::boot_entry_was_right;
    }
    outcome_.staged_os = differs && staged != Staged::boot_entry_was_right;
  } catch (const std::exception& error) {
    auto reason = advice::os_failed(step.update.target, transition, error.what());
    if (step.can_revert) {
      begin_revert(step.update, std::move(reason));
    } else {
      state_.pending->os->stage = PendingOs::GivenUp{std::move(reason)};
    }
    return true;
  }
  state_.pending = after_staging(step.update, staged, deployment.value_or(""));
  return true;
}

bool Updater::take(const step::RunActions& step) {
  const auto update = *state_.pending;
  state_.pending = after_actions(update, runtime_);
  for (const auto& action : update.actions) {
    if (action.type != rendering::Action::Type::restart) continue;
    log::warn_on_failure("stop " + action.service, [&] { services_.stop_if_deleted(action); });
  }
  for (const auto& action : update.actions) {
    if (!is_for_a_service(action)) continue;
    outcome_.done.push_back(action);
    try {
      services_.run(action);
    } catch (const std::runtime_error& error) {
      auto reason = advice::action_failed(action, error.what());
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
  if (step.origin) note_origin(*step.origin);
  state_.pending.reset();
  if (!state_.trial) return true;
  // The trial's next step writes its record, so the journal and the pending update must be gone from the disk first.
  finish_journal();
  save_pending();
  return true;
}

bool Updater::take(const step::AwaitFullReboot& step) {
  log::warn(step.warning);
  if (step.origin) note_origin(*step.origin);
  state_.pending = step.update;
  if (!state_.has_trial<Trial::Testing>()) return true;
  auto& trial = *state_.trial;
  trial.boot = boot_of(runtime_);
  // This boot may have broken the kubelet, and then no daemon comes back for the reboot that it had begun.
  const bool has_begun = step.update.committed_by == Initiator::daemon;
  trial.awaits_second_boot = trial.awaits_second_boot || trial.earns_full_boot() || has_begun;
  finish_journal();
  disk_.save_trial(trial);
  return true;
}

void Updater::begin_revert(PendingUpdate update, std::string reason) {
  update.actions = outcome_.done;
  state_.revert = Revert{std::move(reason), std::move(update)};
  disk_.save_revert(state_.revert);
}

bool Updater::take(const step::Revert&) {
  const auto& failed = state_.revert->update;
  disk_.revert_journal();
  restore_earlier_os(failed);
  auto reason = state_.revert->reason + "; the update was rolled back";
  for (const auto& action : failed.actions) {
    try {
      if (is_same_boot(failed.runtime, runtime_)) services_.run(action);
    } catch (const std::runtime_error& error) {
      reason += fmt::format("; {} fails on the old files too", describe(action));
      log::error(error.what());
    }
  }
  record_result({Result::Outcome::failed, failed.target, reason, true});
  // Before the record goes, so that a crash between the two repeats the entry and does not lose it.
  tell(Event::apply, Ending::reverted, failed.target, reason);
  disk_.save_revert(std::nullopt);
  failure_.emplace(reason, failed.target, failed_action_);
  return false;
}

void Updater::restore_earlier_os(const PendingUpdate& failed) {
  auto earlier = disk_.load().pending;
  if (keeps_deployment(failed, earlier)) return;
  if (failed.os && os_ != nullptr && os_->has_pending()) os_->drop_pending();
  if (!earlier || !earlier->has_os<PendingOs::Staged>()) return;
  earlier->os->stage = PendingOs::ToStage();
  disk_.save_pending(earlier);
}

// The update stays pending until its rejection is stored, so that no fault here lets it be tried again.
bool Updater::take(const step::AbandonOs& step) {
  auto& update = *state_.pending;
  update.os->stage = step;
  save_pending();
  tell(Event::apply, Ending::failed, update.target, step.reason);
  disk_.finish_journal();

  // The booted deployment has proved nothing either, so the node goes back to the one before.
  if (state_.has_trial<Trial::Testing>() && state_.trial->origin) {
    auto failed = state_.trial;
    failed->stage = Trial::Failed{step.reason};
    take(step::RecordTrial{std::move(failed)});
  }
  if (state_.has_trial<Trial::Failed>()) {
    state_.journal.reset();
    state_.pending.reset();
    save_pending();
    return true;
  }

  // The files stay with the deployment that is booted, so they go back only if that is still the old one.
  const bool goes_back = os_->booted_deployment() == update.os->origin;
  if (goes_back && os_->has_pending()) os_->drop_pending();
  const auto way_back = goes_back ? plan_way_back(update.rebooted_by) : std::nullopt;
  const auto reason = way_back ? fmt::format("{}; the files are back at {}", step.reason, way_back->target.config->name)
                               : step.reason + "; the files stay as they are";
  state_.rejected = Rejection{update.target, reason, step.finalization_error};
  failure_.emplace(reason, update.target, std::nullopt);
  if (way_back) {
    commit_way_back(*way_back, after_commit(state_, *way_back, runtime_, ""));
  } else {
    disk_.save_rejection(state_.rejected);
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
  save_pending();
  try {
    disk_.finish_journal();
  } catch (const fsops::Error& error) {
    log::warn(fmt::format("{}; the update is complete, and `mcd-agent recover` will clean up", error.what()));
  }
  return false;
}

void Updater::hand_reboot_to_daemon() {
  auto state = disk_.load();
  if (state.journal || !state.pending || !state.pending->reboots()) return;
  state.pending->rebooted_by = Initiator::daemon;
  disk_.save_pending(state.pending);
}

// A crash in between repeats both, as the request still stands.
void Updater::force() {
  disk_.set_damage_aside();
  disk_.force();
}

// The first release's result would bring the rejection back, so it is changed first.
void Updater::forget_rejection() {
  if (auto last = disk_.load_result(); last && last->outcome == Result::Outcome::os_failed) {
    last->outcome = Result::Outcome::failed;
    disk_.save_result(*last);
  }
  disk_.save_rejection(std::nullopt);
}

void Updater::record_result(const Result& result) {
  log::warn_on_failure("record the result", [&] { disk_.save_result(result); });
}

void Updater::record_success(const plan::TargetName& target) {
  forget_rejection();
  record_result({Result::Outcome::applied, target});
}

}  // namespace mcd::engine
