#include "daemon/engine/reporter.hpp"

#include <fmt/core.h>

#include <utility>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "systemd/notify.hpp"

namespace mcd::engine {

using rendering::Action;

bool Reporter::say(const std::string& state, const std::string& reason) {
  auto line = reason.empty() ? state : fmt::format("{}: {}", state, reason);
  if (said_ == line) return false;
  (reason.empty() ? log::milestone : log::failure_milestone)("state " + line);
  metrics_.set_state(state, reason);
  systemd::notify_status(line);
  said_ = std::move(line);
  has_said_failure_ = !reason.empty();
  expects_working_ = false;
  return true;
}

void Reporter::working(const message::Working& working) {
  expects_working_ = true;
  control_plane_.send(working);
}

void Reporter::is_working() {
  if (expects_working_) say("Working", "");
}

bool Reporter::done(const plan::TargetName& target) {
  const bool is_shown = control_plane_.send(message::Done{target});
  // A failure that has passed must not stay in the metrics for as long as the control plane cannot be written.
  if (!is_shown && !control_plane_.is_refusing_writes()) return false;
  if (say("Done", "")) {
    last_refusal_.clear();
    metrics_.set_update_state(target.config, "");
    metrics_.pivot_succeeded();
  }
  return is_shown;
}

bool Reporter::failed(message::Failed failed, const std::string& next, const plan::TargetName& desired) {
  const auto advice = next.empty() ? "" : secrets::fit_to_publish(". Next: " + next, lifecycle::max_reason_bytes / 2);
  failed.reason = secrets::fit_to_publish(failed.reason, lifecycle::max_reason_bytes - advice.size()) + advice;
  failed.finalization_error = secrets::fit_to_publish(failed.finalization_error, lifecycle::max_reason_bytes);
  const bool is_unreconcilable = failed.state == lifecycle::NodeState::unreconcilable;
  // First, so that it shows even when the control plane cannot be written.
  const bool is_news = say(is_unreconcilable ? "Unreconcilable" : "Degraded", failed.reason);
  if (is_news) metrics_.set_update_state(desired.config, failed.reason);
  if (is_news && is_unreconcilable) control_plane_.events().warning("FailedToReconcile", failed.reason);
  send_or_log(failed);
  return is_news;
}

void Reporter::waiting(message::Waiting waiting) {
  waiting.reason = secrets::fit_to_publish(waiting.reason, lifecycle::max_reason_bytes);
  send_or_log(waiting);
}

void Reporter::send_or_log(const Message& message) {
  try {
    control_plane_.send(message);
  } catch (const std::runtime_error& error) {
    if (std::exchange(last_refusal_, error.what()) == error.what()) return;
    log::error("cannot report the state in the Node: " + last_refusal_);
  }
}

void Reporter::first_sync(const lifecycle::DaemonFacts& facts) {
  const auto& [cluster, disk, memory] = facts;
  if (has_synced_ || !cluster || cluster->desired.config.empty() || !disk.held) return;
  if (!memory.validation || memory.validation->is_repairable) return;
  has_synced_ = true;
  auto& events = control_plane_.events();
  if (memory.validation->drift) {
    events.warning("OnDiskStateValidationFailed", memory.validation->drift->reason);
  } else if (cluster->desired != disk.held->name) {
    events.normal("BootResync",
                  fmt::format("Booting node {}, currentConfig {}, desiredConfig {}", control_plane_.node_name(),
                              disk.held->name.config, cluster->desired.config));
  }
}

void Reporter::applied(const Outcome& outcome) {
  auto& events = control_plane_.events();
  control_plane_.note(Milestone::applied, "Applied the files and the OS");
  if (outcome.staged_os) {
    metrics_.pivot_succeeded();
    control_plane_.note(Milestone::os_staged, "Pulled the OS image");
    events.normal("OSUpdateStaged", "Changes to OS staged");
  }
  for (const auto& action : outcome.done) {
    events.normal(action.type == Action::Type::restart ? "ServiceRestart" : "ServiceReload",
                  "Config changes do not require reboot. Done: " + describe(action));
  }
  if (outcome.rebooted) {
    control_plane_.note(Milestone::rebooted, "The node has rebooted");
  } else if (!has_action(outcome.pending, Action::Type::reboot)) {
    control_plane_.note(Milestone::needs_no_reboot, "The update needs no reboot");
    if (outcome.done.empty()) events.normal("SkipReboot", "Config changes do not require reboot.");
  }
}

void Reporter::update_failed(const UpdateFailed& failure) {
  const auto action = failure.action();
  if (!action) metrics_.pivot_failed();
  const auto* reason = action == Action::Type::restart ? "FailedServiceRestart" : "FailedServiceReload";
  control_plane_.events().warning(action ? reason : "OSUpdateFailed", failure.what());
}

UpdateEvents::UpdateEvents(host::Events& events, const plan::Plan& plan)
    : events_(events), config_(plan.target.config->name) {
  events_.normal("AddSigtermProtection", "Adding SIGTERM protection, to apply " + config_);
  bool changes_usr = false;
  for (const auto& mismatch : plan.os_mismatches) {
    changes_usr = changes_usr || mismatch.kind != "kernel-arguments";
    if (mismatch.kind == "image") new_image_ = mismatch.expected;
  }
  if (changes_usr && plan.os) events_.normal("InClusterUpgrade", "Updating from oscontainer " + plan.os->to.image);
}

UpdateEvents::~UpdateEvents() {
  if (loop::stop_requested()) {
    events_.warning("GotSigtermDuringUpdate", fmt::format("Got SIGTERM while applying {}, and deferred it", config_));
  }
  events_.normal("RemoveSigtermProtection", "Removing SIGTERM protection, after applying " + config_);
}

void UpdateEvents::applied(const Outcome& outcome) const {
  if (!outcome.staged_os) return;
  if (new_image_.empty()) {
    events_.normal("OSUpgradeSkipped", fmt::format("OS upgrade skipped; {} keeps the OS image", config_));
  } else {
    events_.normal("OSUpgradeApplied",
                   fmt::format("OS upgrade applied; {} has the new OS image {}", config_, new_image_));
  }
}

using namespace lifecycle;

std::optional<metrics::Rollback> rollback_in(const DiskFacts& disk) {
  using metrics::Rollback;
  if (disk.trial && disk.trial->has_failed()) return Rollback{disk.trial->target.config, Rollback::Cause::trial};
  if (const auto& rejected = disk.rejected) {
    const bool is_of_the_os = rejected->cause == Rejection::Cause::os;
    return Rollback{rejected->target.config, is_of_the_os ? Rollback::Cause::os : Rollback::Cause::trial};
  }
  if (!disk.last_result || !disk.last_result->was_reverted) return std::nullopt;
  return Rollback{disk.last_result->target.config, Rollback::Cause::apply};
}

std::optional<metrics::Hold> hold_at(const Decision& decision) {
  using namespace decision;
  using By = metrics::Hold;
  if (const auto* hold = std::get_if<Hold>(&decision))
    return hold->by == Hold::By::annotation ? By::annotation : hold->by == Hold::By::window ? By::window : By::pause;
  if (const auto* run = std::get_if<RunHook>(&decision)) {
    if (run->hook == Hook::after_update) return By::nothing;
    return run->hook == Hook::before_drain ? By::before_drain : By::before_reboot;
  }
  if (const auto* wait = std::get_if<Wait>(&decision)) {
    using For = Wait::For;
    const bool is_for_news = wait->what == For::node || wait->what == For::write || wait->what == For::config;
    return is_for_news ? std::nullopt : std::optional(By::nothing);
  }
  const bool is_on_the_way =
      is<Recover, PrepareHost, Adopt, Validate, Repair, Prepare, Announce, Download, ReadPool, Serve, Acknowledge>(
          decision);
  return is_on_the_way ? std::nullopt : std::optional(By::nothing);
}

}  // namespace mcd::engine
