#include "daemon/sources/openshift/conditions.hpp"

#include <fmt/core.h>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/sources/openshift/protocol.hpp"

namespace mcd::openshift {

using engine::Milestone;

Conditions::Conditions(Api& api, std::string payload_version)
    : api_(api), payload_version_(std::move(payload_version)) {
  api_.on_release([this] {
    if (status_) status_->follow(gates());
  });
}

FeatureGates Conditions::gates() const {
  return feature_gates_in(gates_body_, api_.release().empty() ? payload_version_ : api_.release());
}

void Conditions::set(Condition condition, Truth truth, const std::string& message) {
  if (status_) return status_->set(condition, truth, message);
  std::erase_if(backlog_, [&](const Change& change) { return change.condition == condition; });
  backlog_.push_back({condition, truth, message});
  if (!gates_) gates_ = api_.start(feature_gates_query(), [this] { gates_read(); });
}

void Conditions::gates_read() {
  if (!gates_->is_answered()) return;
  FeatureGates first;
  log::warn_on_failure("read the feature gates", [&] {
    gates_body_ = gates_->body();
    first = gates();
  });
  status_.emplace(api_, first);
  gates_watch_.emplace(api_.reader(), feature_gates_path, "cluster", [this](const nlohmann::json* object) {
    gates_body_ = object != nullptr ? std::optional(kube::serialized(*object)) : std::nullopt;
    status_->follow(gates());
  });
  gates_watch_->make_optional("changes to the feature gates");
  for (const auto& change : std::exchange(backlog_, {})) status_->set(change.condition, change.truth, change.message);
}

void Conditions::resumed() {
  if (std::exchange(has_resumed_, true)) return;
  set(Condition::rebooted, Truth::yes, "The node has a new boot ID");
  set(Condition::resumed, Truth::yes, "Resuming normal operations");
}

void Conditions::working(const std::string& config) {
  has_resumed_ = false;
  set(Condition::updated, Truth::no, "Updating to " + config);
  set(Condition::degraded, Truth::no, "");
  set(Condition::prepared, Truth::yes, fmt::format("The update to {} can be made in place", config));
}

void Conditions::done(const std::string& config, bool ends_update) {
  if (ends_update && !has_resumed_) set(Condition::resumed, Truth::yes, "Resuming normal operations");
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
