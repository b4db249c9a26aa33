#include "daemon/sources/openshift/conditions.hpp"

#include <fmt/core.h>

#include "daemon/runtime/log.hpp"
#include "daemon/sources/openshift/protocol.hpp"

namespace mcd::openshift {

using engine::Milestone;

void Conditions::set(Condition condition, Truth truth, const std::string& message) {
  if (status_) return status_->set(condition, truth, message);
  std::erase_if(backlog_, [&](const Change& change) { return change.condition == condition; });
  backlog_.push_back({condition, truth, message});
  if (!gates_) gates_ = api_.start(feature_gates_query(), [this] { gates_read(); });
}

void Conditions::gates_read() {
  if (!gates_->is_answered()) return;
  FeatureGates gates;
  log::warn_on_failure("read the feature gates", [&] { gates = feature_gates_in(gates_->body(), payload_version_); });
  status_.emplace(api_, gates);
  for (const auto& change : std::exchange(backlog_, {})) status_->set(change.condition, change.truth, change.message);
}

void Conditions::working(const std::string& config) {
  set(Condition::updated, Truth::no, "Updating to " + config);
  set(Condition::degraded, Truth::no, "");
  set(Condition::prepared, Truth::yes, fmt::format("The update to {} can be made in place", config));
}

void Conditions::done(const std::string& config, bool ends_update) {
  if (ends_update) set(Condition::resumed, Truth::yes, "Resuming normal operations");
  set(Condition::degraded, Truth::no, "");
  set(Condition::updated, Truth::yes, fmt::format("Node {} is at {}", api_.node_name(), config));
}

void Conditions::failed(const engine::message::Failed& failed, const NodeView& node) {
  // The pool takes a node for whichever of these two it finds true first.
  const auto desired = desired_of(node);
  set(Condition::updated, Truth::no,
      (desired != current_of(node) ? "Cannot reach " : "Not known to match ") + desired.config);
  set(Condition::degraded, Truth::yes, failed.reason);
  if (failed.state == lifecycle::NodeState::unreconcilable) set(Condition::prepared, Truth::unknown, failed.reason);
}

void Conditions::note(Milestone progress, const std::string& text) {
  switch (progress) {
    case Milestone::applying:
    case Milestone::applied:
      for (const auto step : {Condition::executed, Condition::applied_files, Condition::applied_os}) {
        set(step, progress == Milestone::applied ? Truth::yes : Truth::unknown, text);
      }
      return;
    case Milestone::os_staged:
      return set(Condition::image_pulled, Truth::yes, text);
    case Milestone::needs_no_reboot:
      return set(Condition::post_action_complete, Truth::yes, text);
    case Milestone::rebooting:
      return set(Condition::rebooted, Truth::unknown, text);
    case Milestone::rebooted:
      return set(Condition::rebooted, Truth::yes, text);
  }
}

}  // namespace mcd::openshift
