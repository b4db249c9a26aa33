// Keeps the daemon's facts fresh, and turns a failure into one more fact.
#include "daemon/engine/daemon.hpp"

#include <fmt/core.h>

#include "daemon/lifecycle/advice.hpp"
#include "daemon/plan/damaged_record.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"
#include "rendering/release.hpp"

namespace mcd::engine {

using namespace lifecycle;
using namespace decision;
using Mark = host::Disk::Mark;

Daemon::Daemon(Environment environment, Chores& chores, drift::Monitor& drift, ControlPlane& control_plane,
               metrics::Metrics& metrics)
    : Engine(std::move(environment)),
      chores_(chores),
      drift_(drift),
      control_plane_(control_plane),
      events_(control_plane.events()),
      metrics_(metrics),
      reporter_(control_plane, metrics),
      auto_repair_(events_) {}

bool Daemon::has_news() {
  return Engine::has_news() || control_plane_.changes() != cluster_changes_ || drift_.watch().has_changed();
}

Decision Daemon::next_decision() {
  take_in_news();
  while (is_stale()) {
    look_again_.reset();
    drift_.watch().forget_news();
    const bool was_forced = disk_.is_forced;
    const bool knew_of_rejection = disk_.rejected.has_value();
    try {
      if (look().is_forced && !was_forced) retry();
      // A restart must not silence the alert.
      const bool is_os_rejected = disk_.rejected && disk_.rejected->cause == Rejection::Cause::os;
      if (is_os_rejected && !knew_of_rejection && !metrics_.has_pivot_errors()) metrics_.pivot_failed();
      if (is_at_rest(disk_.phase)) metrics_.set_rollback(rollback_in(disk_));
    } catch (const std::exception& error) {
      note_failure({Failure::Of::disk, {error.what()}}, false);
    }
    take_in_cluster();  // The wait for the lock may have been long.
  }
  if (cluster_ && cluster_->state == NodeState::working) reporter_.is_working();
  reporter_.first_sync({cluster_, disk_, memory_});
  take_in_windows();
  log::warn_on_failure("look for due hooks", [this] { forget_hooks_if_ended(); });

  auto next = decide(DaemonFacts{cluster_, disk_, memory_});
  // Steps that only look leave a wait running.
  if (!is<Wait, Validate, Repair, Prepare, ReadPool, Serve, Acknowledge>(next)) stopwatch_.reset();
  if (const auto hold = hold_at(next)) metrics_.set_hold(*hold);
  return next;
}

void Daemon::read_more(DiskFacts& disk) {
  const plan::Config known = current_.target ? current_.target->config : nullptr;
  current_ = node_.disk.load_current(known);
  disk.is_new = node_.disk.has(Mark::provisioning);
  disk.is_forced = node_.disk.has(Mark::force);
  disk.is_after_update_due = is<Boot>(disk.runtime) && hooks_.after_update_due().has_value();
  disk.is_shutting_down = (disk.daemon_reboots() || must_reboot_for_trial(disk)) && node_.services.is_shutting_down();
  if (!current_.target) return;

  const auto& target = *current_.target;
  if (target.config != known) note_release(*target.config);
  auto& held = disk.held.emplace(Held{target.name()});
  // It takes a call to systemd, and can become true only when currentconfig changes.
  if (target.config != known || is_upstreams_) is_upstreams_ = chores_.is_upstreams_of_this_boot(target);
  if (is_upstreams_ && !disk.is_new) held.record = Held::Record::by_upstream_now;
  if (!current_.warnings.empty()) held.record = Held::Record::from_history;
  try {
    const auto ledger = node_.disk.load_ledger().value_or(plan::Ledger());
    if (came_from_cluster(ledger, held.name.config)) held.chosen_by = Initiator::daemon;
  } catch (const plan::DamagedRecord& record) {
    log::debug(record.what());  // The next update reports it.
  }
}

// To refuse such a config would stall the cluster's upgrade, and most releases change nothing for a daemon.
void Daemon::note_release(const rendering::MachineConfig& config) {
  const bool is_unknown = rendering::is_after_release(config.release, rendering::newest_known_release);
  const auto release = is_unknown ? text::truncated(text::printable(config.release), 100) : "";
  if (std::exchange(unknown_release_, release) == release) return;
  metrics_.set_unknown_release(release);
  if (!is_unknown) return;
  const auto warning = fmt::format("{} is of OpenShift {}, and this mcd-agent knows only up to {}; upgrade the agent",
                                   config.name, release, rendering::newest_known_release);
  log::warn(warning);
  events_.warning("UnknownRelease", warning);
}

void Daemon::take_in_news() {
  take_in_cluster();
  const auto now = environment_.now();
  const bool has_changed = drift_.watch().has_changed();
  const bool is_retry_due = memory_.failure && now >= retry_.due();
  const bool is_look_due = look_again_ && now >= *look_again_;
  if (has_changed || is_retry_due || is_look_due) doubt();
  if (is_retry_due || (has_changed && !retry_.ignores_disk())) retry();
  if (is_look_due) forget_answers();
  if (now >= pool_timer_.due()) memory_.pool.reset();
}

void Daemon::take_in_cluster() {
  cluster_changes_ = control_plane_.changes();
  const auto earlier_drain = cluster_ ? cluster_->drain : DrainState::none;
  const bool was_held = cluster_ && cluster_->hold;
  cluster_ = control_plane_.facts();
  if (!cluster_) return;
  if (was_held && !cluster_->hold) forget_pool();
  if (memory_.served != cluster_->request) memory_.served.clear();
  // The config may have been deleted while the last pod was leaving.
  if (cluster_->drain == DrainState::drained && earlier_drain != DrainState::drained) forget_answers();
  if (std::exchange(desired_, cluster_->desired) == cluster_->desired) return;
  // Some drift raises no event, and waits for the next sweep, so each update starts from a fresh look.
  memory_.validation.reset();
  memory_.prepared.reset();
  memory_.is_retry = memory_.is_held_up = false;
  pool_timer_.reset();
  retry();
  retry_.reset();
  stopwatch_.reset();
  forget_answers();
  forget_hooks();
}

// A reboot that the daemon has taken over from a local command has no plan.
void Daemon::take_in_windows() {
  const auto& prepared = memory_.prepared;
  if (!prepared && !disk_.has_taken_over_reboot()) return;
  const bool was_closed = memory_.closed.has_value();
  memory_.closed = node_.services.next_window(prepared ? prepared->windows : chores_.windows());
  if (was_closed && !memory_.closed) forget_pool();
}

void Daemon::forget_answers() {
  control_plane_.forget_answers();
  forget_pool();
}

void Daemon::retry() {
  if (!memory_.failure) return;
  if (memory_.failure->of == Failure::Of::disk) doubt();
  memory_.failure.reset();
  forget_answers();
}

Engine::Next Daemon::take_own(const Decision& decision) {
  const auto take_any = [this]<typename Step>(const Step& each) -> Next {
    if constexpr (!is_among<Step, Report, Defer, DropTrial, ForgetFailure, EndStage>) return take(each);
    throw std::logic_error("the daemon was given a command's step");
  };
  return std::visit(take_any, decision);
}

void Daemon::fail(const Decision& decision, const std::exception& error) {
  Failure failure{.blocked = {error.what()}};
  if (const auto* failed = dynamic_cast<const UpdateFailed*>(&error)) {
    reporter_.update_failed(*failed);
    // A recovery can find the failure of a config that is no longer desired.
    return failed->target() == desired_ || is<Apply>(decision) ? note_failure(failure, true) : log::warn(error.what());
  }
  if (is<Recover, Adopt, Validate, Repair, Judge, Reexamine, Initialise>(decision)) failure.of = Failure::Of::disk;
  if (const auto* download = std::get_if<Download>(&decision)) {
    metrics_.pivot_failed();
    failure.blocked.reason =
        advice::os_failed(download->request.target, update_->os.value(), error.what()) + "; the node is as it was";
  } else if (is<Reboot>(decision)) {
    metrics_.reboot_failed();
    failure = {Failure::Of::reboot,
               {fmt::format("reboot command failed, something is seriously wrong: {}", error.what())}};
  } else if (dynamic_cast<const rendering::Unreconcilable*>(&error) != nullptr) {
    failure.blocked.state = NodeState::unreconcilable;
    return note_failure(failure, false);
  }
  note_failure(failure, is<Recover, Apply, Adopt>(decision));
}

void Daemon::note_failure(Failure failure, bool changed_the_node) {
  if (!cluster_) log::error(failure.blocked.reason);
  // Only this failure keeps decisions from using a disk that cannot be read, so no other may replace it.
  if (memory_.failure && memory_.failure->of == Failure::Of::disk) return;
  memory_.failure = std::move(failure);
  memory_.is_retry = true;
  memory_.prepared.reset();
  memory_.downloaded.reset();
  forget_hooks();
  retry_.failed(changed_the_node, environment_.now(), environment_.jitter);
}

bool Daemon::tolerates_drift() const {
  const auto& prepared = memory_.prepared;
  const auto kind = prepared ? prepared->request.kind : UpdateRequest::Kind::forced;
  return (kind == UpdateRequest::Kind::ordinary || kind == UpdateRequest::Kind::preview) && !prepared->drift;
}

// Drift that the next update replaces only warns.
void Daemon::publish_drift() {
  if (!memory_.validation) return;
  auto findings = findings_;
  for (auto& finding : findings) {
    if (tolerates_drift() && drift_.degrades(finding)) finding.severity = plan::Finding::Severity::warn;
  }
  drift_.publish(*current_.target, findings);
}

Engine::Rest Daemon::resting(Rest rest) {
  publish_drift();
  const auto wake_by = [&](Clock::time_point time) { rest.until = std::min(time, rest.until.value_or(time)); };
  if (look_again_) wake_by(*look_again_);
  if (memory_.failure) wake_by(retry_.due());
  if (memory_.pool) wake_by(pool_timer_.due());
  // An update that is prepared and blocked may go on without being prepared again.
  if (memory_.prepared && memory_.prepared->request.kind != UpdateRequest::Kind::preview) rest.is_long = false;
  if (rest.is_long) update_.reset();
  return rest;
}

void Daemon::before_stop() {
  if (!has_applied_ || memory_.has_asked_for_reboot || memory_.failure || !cluster_) return;
  log::warn_on_failure("reboot", [&] {
    doubt();
    const bool is_drained = cluster_->is_single_node || cluster_->drain == DrainState::drained;
    const bool is_due = look().held && disk_.daemon_reboots() && !disk_.has_taken_over_reboot();
    if (is_due && is_drained) reboot(reboot_into(disk_).why);
  });
}

}  // namespace mcd::engine
