// Keeps the facts fresh, and turns a failure into one more fact. steps.cpp carries the decisions out.
#include "daemon/node/reconciler.hpp"

#include <algorithm>
#include <utility>

#include "daemon/node/alerts.hpp"
#include "daemon/runtime/log.hpp"
#include "rendering/error.hpp"

namespace mcd::node {
namespace {

using namespace decision;

Failure::Of subject_of(const Decision& decision) {
  if (is_one_of<Recover, Adopt, Validate, Repair, Judge, Initialise>(decision)) return Failure::Of::disk;
  return is_one_of<Reboot>(decision) ? Failure::Of::reboot : Failure::Of::update;
}

}  // namespace

Reconciler::Reconciler(Host& host, ControlPlane& control_plane, metrics::Metrics& metrics, Time time)
    : host_(host),
      control_plane_(control_plane),
      metrics_(metrics),
      time_(std::move(time)),
      reporter_(control_plane, metrics) {}

std::optional<Reconciler::Rest> Reconciler::step() { return carry_out(next_decision()); }

bool Reconciler::has_news() { return control_plane_.changes() != cluster_changes_ || host_.has_changed(); }

Decision Reconciler::next_decision() {
  take_in_news();
  while (!is_disk_read_) {
    try {
      const bool was_forced = disk_.is_forced;
      const bool knew_of_rejection = disk_.rejected.has_value();
      disk_ = host_.read();
      if (disk_.is_forced && !was_forced) retry();
      // A restart must not silence the alert.
      const bool is_os_rejected = disk_.rejected && disk_.rejected->cause == update::Rejection::Cause::os;
      if (is_os_rejected && !knew_of_rejection && !metrics_.has_pivot_errors()) metrics_.pivot_failed();
      if (is_at_rest(disk_.phase)) metrics_.set_rollback(rollback_in(disk_));
    } catch (const std::exception& error) {
      fail({.of = Failure::Of::disk, .reason = error.what()}, false);
    }
    is_disk_read_ = true;
    take_in_cluster();  // The wait for the lock may have been long.
  }
  if (cluster_ && cluster_->state == NodeState::working) reporter_.is_working();
  reporter_.first_sync({cluster_, disk_, memory_});
  return decide({cluster_, disk_, memory_});
}

void Reconciler::take_in_news() {
  take_in_cluster();
  const auto now = time_.now();
  if (host_.has_changed()) {
    forget_disk();
    if (!retry_.ignores_disk()) retry();
  }
  if (memory_.failure && now >= retry_.due()) {
    forget_disk();
    retry();
  }
  if (now >= pool_timer_.due()) memory_.pool.reset();
  if (look_again_ && now >= *look_again_) {
    forget_disk();
    forget_answers();
  }
}

void Reconciler::take_in_cluster() {
  cluster_changes_ = control_plane_.changes();
  const auto earlier_drain = cluster_ ? cluster_->drain : DrainState::none;
  cluster_ = control_plane_.facts();
  if (!cluster_) return;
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

void Reconciler::forget_disk() {
  is_disk_read_ = false;
  look_again_.reset();
  memory_.validation.reset();
  memory_.prepared.reset();
}

void Reconciler::forget_answers() {
  control_plane_.forget_answers();
  memory_.pool.reset();
}

void Reconciler::forget_hooks() {
  memory_.passed_hooks.clear();
  hook_wait_.reset();
}

void Reconciler::retry() {
  if (!memory_.failure) return;
  if (memory_.failure->of == Failure::Of::disk) forget_disk();
  memory_.failure.reset();
  forget_answers();
}

Reconciler::Next Reconciler::carry_out(const Decision& decision) {
  // Steps that only look leave a wait running.
  if (!is_one_of<Wait, Validate, Repair, Prepare, ReadPool, Serve, Acknowledge>(decision)) stopwatch_.reset();
  if (const auto hold = hold_at(decision)) metrics_.set_hold(*hold);
  try {
    return std::visit([this](const auto& step) { return take(step); }, decision);
  } catch (const update::UpdateFailed& failure) {
    reporter_.update_failed(failure);
    // A recovery can find the failure of a config that is no longer desired.
    if (failure.target() == desired_ || is_one_of<Apply>(decision)) {
      fail({.reason = failure.what()}, true);
    } else {
      log::warn(failure.what());
    }
    forget_disk();
  } catch (const rendering::Unreconcilable& error) {
    fail({subject_of(decision), NodeState::unreconcilable, error.what()}, false);
  } catch (const std::exception& error) {
    fail({.of = subject_of(decision), .reason = error.what()}, is_one_of<Recover, Apply, Adopt>(decision));
    if (is_one_of<Apply, Judge>(decision)) forget_disk();
  }
  return std::nullopt;
}

void Reconciler::fail(Failure failure, bool changed_the_node) {
  if (!cluster_) log::error(failure.reason);
  // Only this failure keeps decisions from using a disk that cannot be read, so no other may replace it.
  if (memory_.failure && memory_.failure->of == Failure::Of::disk) return;
  memory_.failure = std::move(failure);
  memory_.is_retry = true;
  memory_.prepared.reset();
  memory_.downloaded.reset();
  forget_hooks();
  retry_.failed(changed_the_node, time_.now(), time_.jitter);
}

bool Reconciler::run_while(const std::function<bool(const Decision&)>& is_wanted, const std::function<void()>& work) {
  return loop::run_task(work, [&] {
    if (const auto due = next_timer(); !has_news() && !(due && time_.now() >= *due)) return true;
    while (true) {
      const auto decision = next_decision();
      if (!is_one_of<Validate, Repair, Prepare, ReadPool>(decision)) {
        if (!is_wanted(decision)) return false;
        host_.publish_drift(tolerates_drift());
        return true;
      }
      if (carry_out(decision)) return true;
    }
  });
}

bool Reconciler::tolerates_drift() const {
  const auto& prepared = memory_.prepared;
  const auto kind = prepared ? prepared->request.kind : UpdateRequest::Kind::forced;
  return (kind == UpdateRequest::Kind::ordinary || kind == UpdateRequest::Kind::preview) &&
         prepared->drift_refusal.empty();
}

std::optional<Clock::time_point> Reconciler::next_timer(std::optional<Clock::time_point> until) const {
  const auto wake_by = [&](Clock::time_point time) { until = std::min(time, until.value_or(time)); };
  if (look_again_) wake_by(*look_again_);
  if (memory_.failure) wake_by(retry_.due());
  if (memory_.pool) wake_by(pool_timer_.due());
  return until;
}

Reconciler::Rest Reconciler::rest(std::optional<Clock::time_point> until) {
  if (memory_.validation) host_.publish_drift(tolerates_drift());
  return {next_timer(until)};
}

// An update that is prepared and blocked may go on without being prepared again.
Reconciler::Rest Reconciler::long_rest() {
  const auto& prepared = memory_.prepared;
  return {rest().until, !prepared || prepared->request.kind == UpdateRequest::Kind::preview};
}

void Reconciler::before_stop() {
  if (!has_applied_ || memory_.has_asked_for_reboot || memory_.failure || !cluster_) return;
  log::warn_on_failure("reboot", [&] {
    disk_ = host_.read();
    const bool is_drained = cluster_->is_single_node || cluster_->drain == DrainState::drained;
    if (disk_.held && disk_.daemon_reboots() && is_drained) take(Reboot{});
  });
}

}  // namespace mcd::node
