// The daemon's steps with the control plane, and what it tells that of the engine's.
#include <fmt/core.h>

#include "daemon/engine/daemon.hpp"
#include "daemon/engine/reporter.hpp"
#include "daemon/lifecycle/advice.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"

namespace mcd::engine {

using namespace std::chrono_literals;
using namespace lifecycle;
using namespace decision;
using store::TrailEntry;

Engine::Next Daemon::send(const Message& message) {
  control_plane_.send(message);
  return Rest{};
}

Engine::Next Daemon::take(const Initialise&) { return send(message::Seed{chores_.seed()}); }

Engine::Next Daemon::take(const Announce& announce) {
  reporter_.working(
      {.target = announce.target, .is_scheduled = announce.is_scheduled, .is_by_hand = announce.is_by_hand});
  return Rest{};
}

Engine::Next Daemon::take(const Hold& hold) {
  // What a hook said before the hold is out of date after it.
  forget_hooks();
  if (hold.by == Hold::By::annotation) {
    reporter_.waiting({advice::held(*cluster_->hold)});
    return Rest{};
  }
  // A retry goes on showing why the last try failed.
  const bool has_failed = cluster_->shows_failure() && disk_.last_result && !disk_.last_result->reason.empty() &&
                          cluster_->update && (disk_.last_result->was_reverted || cluster_->update->failed_drains > 0);
  if (!has_failed && std::exchange(memory_.is_retry, false)) return std::nullopt;
  if (hold.by == Hold::By::pause) {
    if (!has_failed) reporter_.waiting({advice::paused(desired_), message::Waiting::ForUnpause{}});
    return Rest{};
  }
  const auto& closed = *memory_.closed;
  if (!has_failed)
    reporter_.waiting({advice::outside_windows(desired_, closed), message::Waiting::ForWindow{closed.until}});
  // Someone may set the clock meanwhile.
  return Rest{environment_.now() + std::min<Clock::duration>(closed.left, 30s)};
}

Engine::Next Daemon::take(const Drain& drain) { return send(message::Drain{drain.target}); }

Engine::Next Daemon::take(const Uncordon& uncordon) {
  // The force file has had its try, and would otherwise drain the node for ever.
  if (uncordon.cause == Uncordon::Cause::failure && disk_.is_forced) {
    doubt();
    node_.disk.clear(host::Disk::Mark::force);
    return std::nullopt;
  }
  return send(message::Uncordon{disk_.held->name.config, uncordon.cause});
}

Engine::Next Daemon::take(const ReadPool&) {
  memory_.pool = control_plane_.pool();
  if (!memory_.pool) return Rest{};
  if (memory_.pool->error.empty()) was_pool_paused_ = memory_.pool->is_paused;
  memory_.pool->is_paused = was_pool_paused_.value_or(cluster_->shows_pause);
  pool_timer_.was_read(environment_.now());
  return std::nullopt;
}

Engine::Next Daemon::take(const Withdraw& withdraw) {
  return send(message::Withdraw{disk_.held->name, withdraw.is_complete});
}

Engine::Next Daemon::take(const Acknowledge&) {
  return send(message::Acknowledge{cluster_->request == "retry" || cluster_->request == "force"});
}

Engine::Next Daemon::take(const Complete&) {
  if (cluster_->current != disk_.held->name) tell_of_trial();
  if (!reporter_.done(disk_.held->name)) return Rest{};
  memory_.is_retry = false;
  retry_.reset();
  // A node whose drift is only tolerated goes on reading its pool, and has proved nothing.
  if (memory_.validation->drift) return Rest{.is_long = true};
  forget_answers();
  pool_timer_.reset();
  record_success();
  if (kubelet_has_reported(*cluster_, disk_) && !std::exchange(has_accepted_boot_, true)) {
    chores_.accept_boot(control_plane_.node_name());
  }
  return Rest{.is_long = true};
}

// The result is only a report, and a write of it that fails must not be repeated at once. So it begins no revision of
// the disk, here or in `report_failure`.
void Daemon::record_success() {
  const auto& last = disk_.last_result;
  const auto& held = disk_.held->name;
  if (!disk_.rejected && (!last || last->outcome == Result::Outcome::applied)) return;
  log::warn_on_failure("record the result", [&] { Updater(node_, std::nullopt).record_success(held); });
  node_.trail.record({.kind = TrailEntry::Kind::state, .outcome = TrailEntry::Outcome::done, .to = held});
  disk_.rejected.reset();
  disk_.last_result.reset();
  metrics_.set_rollback(rollback_in(disk_));
}

Engine::Next Daemon::take(const Wait& wait) {
  const auto limit = overdue(wait.what, control_plane_.node_name());
  if (!limit || !cluster_) return Rest{};
  const auto now = environment_.now();
  const bool is_counting = cluster_->is_reachable || wait.what == Wait::For::reboot;
  const bool is_new = !stopwatch_.measures(wait.what);
  const auto waited = stopwatch_.run(wait.what, is_counting, now);
  if (is_new && !limit->opening.empty()) log::info(limit->opening);
  if (waited < limit->after) return Rest{is_counting ? std::optional(now + limit->after - waited) : std::nullopt};

  if (wait.what == Wait::For::reboot) {
    metrics_.reboot_failed();
    memory_.has_asked_for_reboot = disk_.is_shutting_down = false;
    note_failure({Failure::Of::reboot, {limit->reason}}, false);
    stopwatch_.reset();
    return std::nullopt;
  }
  memory_.is_retry = true;
  if (is_counting && report_failure({limit->reason}) && !limit->event.empty()) {
    events_.warning(limit->event, limit->reason);
  }
  return Rest{};
}

// A request that is being repeated shows as a reason, and degrades nothing. Drift still does.
Engine::Next Daemon::wait_for_answer(const std::string& waiting_for) {
  if (waiting_for.empty()) return Rest{};
  if (!std::exchange(memory_.is_held_up, true)) return std::nullopt;
  if (auto drift = memory_.validation ? memory_.validation->drift : std::nullopt) {
    drift->reason += ". Also " + waiting_for;
    report_failure(*drift);
    return Rest{};
  }
  const bool shows_failure = cluster_->shows_failure() || reporter_.has_said_failure();
  const bool has_recovered = shows_failure && is_untouched_and_well({cluster_, disk_, memory_});
  if (!has_recovered || reporter_.done(disk_.held->name)) reporter_.waiting({waiting_for});
  return Rest{};
}

Engine::Next Daemon::take(const Blocked& blocked) {
  if (tolerates_drift() && memory_.prepared->request.kind == UpdateRequest::Kind::preview) memory_.prepared.reset();
  report_failure(blocked);
  if (blocked.may_pass && !look_again_) look_again_ = environment_.now() + 30s;
  return Rest{.is_long = true};
}

bool Daemon::report_failure(const Blocked& blocked) {
  // Recording the result turns the loop, so the metrics can be read before the next rest.
  publish_drift();
  const auto held = disk_.held ? disk_.held->name : TargetName();
  const bool is_unfinished = memory_.prepared && memory_.prepared->request.kind == UpdateRequest::Kind::unfinished;
  const bool ends_update = cluster_ && cluster_->current == desired_ && disk_.held && held == desired_ &&
                           !is_unfinished && !disk_.is_forced && !disk_.daemon_reboots() && !cluster_->is_draining();
  const message::Failed failed{blocked.state, blocked.reason, disk_.rejected ? disk_.rejected->finalization_error : "",
                               ends_update, cluster_ && looks_set_by_hand(*cluster_, memory_)};
  if (!reporter_.failed(failed, blocked.next, desired_)) return false;
  const bool is_refusal = blocked.state == NodeState::unreconcilable;
  node_.trail.record({is_refusal ? TrailEntry::Kind::apply : TrailEntry::Kind::state,
                      is_refusal ? TrailEntry::Outcome::refused : TrailEntry::Outcome::degraded, held, desired_,
                      blocked.reason, blocked.gist});
  // A rejection has its own record, so no result is written for it.
  if (disk_.rejects(desired_)) {
    tell_of_trial();
    return true;
  }
  auto& last = disk_.last_result;
  last = {Result::Outcome::failed, desired_, secrets::fit_to_publish(blocked.reason, max_reason_bytes),
          last && last->was_reverted && last->target == desired_};
  metrics_.set_rollback(rollback_in(disk_));
  log::warn_on_failure("record the result", [&] { Updater(node_, std::nullopt).record_result(*last); });
  return true;
}

// The host's judge may have reached the verdict, so it is taken from the records.
void Daemon::tell_of_trial() {
  const auto& last = disk_.last_result;
  const bool has_failed = disk_.rejected && disk_.rejected->cause == Rejection::Cause::health;
  const bool warns = last && last->outcome == Result::Outcome::applied && !last->reason.empty();
  if (!has_failed && !warns) return;
  const auto text = has_failed ? disk_.rejected->reason : fmt::format("{}: {}", last->target.config, last->reason);
  if (std::exchange(told_of_trial_, text) != text) events_.warning(has_failed ? "TrialFailed" : "TrialWarning", text);
}

std::shared_ptr<const plan::Plan> Daemon::plan_for_hooks() const {
  if (memory_.prepared && !disk_.daemon_reboots()) return update_;
  return std::make_shared<const plan::Plan>(
      plan::Plan{.target = *current_.target, .by = Initiator::daemon, .actions = disk_.pending.value().actions});
}

void Daemon::recovered(Leave, Outcome outcome) {
  if (outcome.recovery == Outcome::Recovery::undone) log::warn("rolled back an interrupted update");
  if (outcome.rebooted || outcome.staged_os || !outcome.done.empty()) reporter_.applied(outcome);
}

void Daemon::hook_objects(Hook hook, const health::ProgramFailure& failure, std::optional<health::Duration> patience) {
  const auto objection = failure.summary + failure.output;
  if (!patience) return reporter_.waiting({advice::hook_waits(hook, objection)});
  memory_.is_retry = true;
  const auto blocked = advice::hook_overdue(hook, objection, *patience);
  if (report_failure(blocked)) events_.warning("HookOverdue", blocked.reason);
}

void Daemon::on_trial(const Trial& trial, const std::string& waiting_for) {
  if (!cluster_) return;
  // The node has gone back, and is cordoned until it is known how it fares there.
  if (disk_.rejects(desired_)) report_failure(advice::rejected(*disk_.rejected));
  if (cluster_->state == NodeState::working && !disk_.rejected && !waiting_for.empty()) {
    reporter_.waiting({fmt::format("{} is on trial, and {}", trial.target.config, waiting_for)});
  }
}

// The node is drained and its files are new, so it reboots whether or not the control plane hears of it. A retry stays
// Degraded, since it may fail as the last try did.
void Daemon::rebooting(const std::string& why) {
  if (cluster_ && (!memory_.is_retry || !cluster_->shows_failure())) {
    log::warn_on_failure("report the reboot", [&] {
      control_plane_.flush(1s);
      reporter_.working({.target = disk_.pending->target, .is_rebooting = true});
    });
  }
  control_plane_.note(Milestone::rebooting, why);
  events_.normal("Reboot", why);
  control_plane_.flush(3s);
}

}  // namespace mcd::engine
