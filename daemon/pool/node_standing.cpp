#include "daemon/pool/node_standing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"
#include "daemon/lifecycle/facts.hpp"

namespace mcd::pool {
namespace {

using openshift::NodeView;

// Why the controller takes the node for unfit, a cordon apart. A condition that is absent counts as sound.
std::optional<Condition> unreadiness_of(const NodeFacts& node) {
  constexpr std::array<std::pair<const char*, const char*>, 3> sound{
      {{"Ready", "True"}, {"DiskPressure", "False"}, {"NetworkUnavailable", "False"}}};
  for (const auto& [type, status] : sound) {
    const auto found = node.conditions.by_type.find(type);
    if (found == node.conditions.by_type.end() || found->second.status == status) continue;
    Condition condition = found->second;
    condition.message =
        fmt::format("{} is {}{}{}", type, condition.status, condition.message.empty() ? "" : ": ", condition.message);
    return condition;
  }
  return std::nullopt;
}

bool holds_desired_image(const NodeView& node) {
  if (!node.annotations.contains("currentImage") && !node.annotations.contains("desiredImage")) return true;
  return !node.annotation("desiredImage").empty() && node.annotation("desiredImage") == node.annotation("currentImage");
}

bool wants(const NodeView& node, const PoolTarget& target) {
  if (node.annotation("desiredConfig") != target.config) return false;
  if (!target.is_layered) return !node.annotations.contains("desiredImage");
  return !target.image || (!target.image->empty() && node.annotation("desiredImage") == *target.image);
}

// The drain controller rewrites the Drained condition at each try, but the cordon is from its first.
Moment drain_began(const NodeFacts& node) {
  Moment cordoned = node.view.unschedulable ? node.steps.since("Cordoned", "True") : std::nullopt;
  if (node.steps.since("Uncordoned", "True") >= cordoned) cordoned.reset();
  return earliest(cordoned, node.write_of("desiredDrain").time);
}

// A long drain or reboot is not held against the step after it.
Moment last_progress(const NodeFacts& node) {
  Moment latest = std::max(node.write_of("state").time, node.write_of("lastAppliedDrain").time);
  for (const auto& [type, step] : node.steps.by_type) latest = std::max(latest, step.since);
  return latest ? std::max(latest, node.conditions.since("Ready", "True")) : latest;
}

class NodeJudge {
 public:
  NodeJudge(const NodeFacts& node, const PoolTarget& target, std::int64_t now)
      : node_(node),
        view_(node.view),
        target_(target),
        now_(now),
        state_(view_.annotation("state")),
        current_(view_.annotation("currentConfig")),
        desired_(view_.annotation("desiredConfig")),
        unready_(unreadiness_of(node)),
        wants_target_(wants(view_, target)) {}

  Standing run() const {
    Standing standing = what_it_does();
    standing.node = node_.name;
    standing.is_stuck = standing.is_stuck || is_overdue(standing.cause, standing.since, now_);
    standing.reason = fit_to_show(standing.reason);
    standing.daemon = daemon_of(node_);
    standing.is_cordoned = view_.unschedulable;
    standing.is_single_node = view_.annotation("controlPlaneTopology") == "SingleReplica";
    standing.current = current_;
    standing.current_image = view_.annotation("currentImage");
    standing.desired = desired_;
    standing.desired_image = view_.annotation("desiredImage");

    standing.is_updated = is_done() && wants_target_;
    standing.wants_target = wants_target_;
    standing.is_candidate = !wants_target_ && is_fit();
    standing.is_unavailable = !is_fit() || (!is_done() && !fails_update());
    standing.slots = (standing.is_unavailable ? 1 : 0) + (wants_target_ && fails_update() ? 1 : 0);
    return standing;
  }

 private:
  bool is_fit() const { return !unready_ && !view_.unschedulable; }
  bool is_at_rest() const { return !current_.empty() && current_ == desired_ && holds_desired_image(view_); }
  bool is_done() const { return is_at_rest() && state_ == "Done"; }
  bool reports_failure() const { return state_ == "Degraded" || state_ == "Unreconcilable"; }
  // The controller compares only the configs here, so a failed change of image alone makes a node unavailable.
  bool fails_update() const { return reports_failure() && current_ != desired_; }

  bool awaits(std::string_view verb) const {
    const auto request = view_.annotation("desiredDrain");
    return request.starts_with(verb) && request != view_.annotation("lastAppliedDrain");
  }

  Standing what_it_does() const {
    // Nothing reaches the daemon of a node that is down, whatever it last reported.
    const bool is_down = unready_ && is_overdue(Cause::not_ready, unready_->since, now_);
    if (is_down) return {.cause = Cause::not_ready, .reason = unready_->message, .since = unready_->since};
    if (awaits("drain-")) return drain();
    if (reports_failure()) return failure();
    if (current_.empty() || state_.empty()) return {.cause = Cause::joining, .since = node_.created};
    const bool reboots = state_ == "Working" && view_.annotation("post-config-action") == "Rebooting";
    if (reboots) return {.cause = Cause::rebooting, .since = last_progress(node_)};
    if (unready_) return {.cause = Cause::not_ready, .reason = unready_->message, .since = unready_->since};
    if (awaits("uncordon-")) return {.cause = Cause::uncordoning, .since = node_.write_of("desiredDrain").time};
    if (state_ == "Working") return work();
    if (!is_done()) return {.cause = Cause::starting, .since = node_.write_of("desiredConfig").time};
    if (view_.unschedulable) return cordon();
    return {.cause = wants_target_ ? Cause::updated : Cause::waiting};
  }

  // Once that is over, the daemon must pick the update up as it would a new one.
  Standing wait(const std::string& until) const {
    const bool is_for_pause = until == "pause";
    const auto opens = kube::time_at(nlohmann::json(until), {});
    const Moment end = is_for_pause ? target_.pause_changed : opens ? Moment(opens->count()) : std::nullopt;
    if (is_for_pause ? !target_.is_paused : end <= now_) return {.cause = Cause::starting, .since = end};
    return {.cause = is_for_pause ? Cause::stopped_by_pause : Cause::outside_window,
            .reason = view_.annotation("reason"),
            .since = node_.write_of(openshift::waits_annotation).time};
  }

  // A Working node has a reason only while it waits: for a hold, a hook, a trial or the API.
  Standing work() const {
    const auto reason = view_.annotation("reason");
    if (const auto until = view_.annotation(openshift::waits_annotation); !until.empty() && !reason.empty())
      return wait(until);
    const bool is_held =
        view_.annotations.contains(lifecycle::hold_annotation) && !reason.empty() && !view_.unschedulable;
    return {.cause = is_held ? Cause::held : Cause::applying,
            .is_stuck = is_held,
            .reason = reason,
            .since = last_progress(node_)};
  }

  // A daemon gives a drain an hour, and then degrades.
  Standing drain() const {
    const Condition* attempt = node_.steps.find("Drained", "Unknown");
    const std::string reported = reports_failure() ? view_.annotation("reason") : "";
    return {.cause = Cause::draining,
            .is_stuck = reports_failure(),
            .reason = attempt != nullptr ? attempt->message : reported,
            .since = drain_began(node_)};
  }

  Standing failure() const {
    Standing standing{.cause = state_ == "Unreconcilable" ? Cause::unreconcilable : Cause::update_failed,
                      .is_stuck = true,
                      .reason = view_.annotation("reason"),
                      .since = earliest(node_.steps.since("NodeDegraded", "True"), node_.write_of("state").time)};
    if (is_at_rest() || current_.empty()) standing.cause = Cause::degraded;
    if (fails_update() && !wants_target_ && is_fit()) {
      standing.cause = Cause::failed_earlier;
      standing.is_stuck = false;
    }
    return standing;
  }

  Standing cordon() const {
    const Write write = node_.write_of("unschedulable");
    return {.cause = Cause::cordoned,
            .is_stuck = true,
            .reason = write.manager.empty() ? "" : "cordoned by " + write.manager,
            .since = earliest(node_.cordoned, write.time)};
  }

  const NodeFacts& node_;
  const NodeView& view_;
  const PoolTarget& target_;
  std::int64_t now_;
  std::string state_;
  std::string current_;
  std::string desired_;
  std::optional<Condition> unready_;
  bool wants_target_;
};

}  // namespace

// The API server names a field's manager after the program that wrote it.
Daemon daemon_of(const NodeFacts& node) {
  Write latest;
  for (const char* annotation : {"state", "reason", "mcd-agent-update"}) {
    const Write write = node.write_of(annotation);
    const bool is_a_daemon = write.manager == "mcd-agent" || write.manager == "machine-config-daemon";
    if (is_a_daemon && write.time >= latest.time) latest = write;
  }
  if (!latest.manager.empty()) return latest.manager == "mcd-agent" ? Daemon::agent : Daemon::upstream;
  return node.view.annotations.contains("mcd-agent-update") ? Daemon::agent : Daemon::unknown;
}

Standing standing_of(const NodeFacts& node, const PoolTarget& target, std::int64_t now) {
  return NodeJudge(node, target, now).run();
}

std::optional<int> patience_with(Cause cause) {
  switch (cause) {
    case Cause::starting:
    case Cause::uncordoning:
    case Cause::rendering:
    case Cause::controller_idle:
    case Cause::uncounted:
      return 10;
    case Cause::joining:
    case Cause::draining:
      return 15;
    // Bare metal can take most of this to boot.
    case Cause::rebooting:
    case Cause::not_ready:
      return 30;
    case Cause::applying:
      return 60;
    default:
      return std::nullopt;
  }
}

bool is_overdue(Cause cause, Moment since, std::int64_t now) {
  const auto minutes = patience_with(cause);
  return minutes && since && now - *since > std::int64_t{*minutes} * 60;
}

}  // namespace mcd::pool
