#include "daemon/lifecycle/advice.hpp"

#include <fmt/core.h>

#include "daemon/plan/validation.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::lifecycle::advice {
namespace {

std::string last_failure(const DiskFacts& disk, const TargetName& target) {
  const auto& last = disk.last_result;
  const bool tells = last && last->target == target && !last->reason.empty();
  return tells ? last->reason : fmt::format("the update to {} failed", target.config);
}

}  // namespace

std::string how_to_request(std::string_view request) {
  return fmt::format("annotate the Node with machineconfiguration.openshift.io/{}={}", request_annotation, request);
}

Blocked rejected(const Rejection& rejection) {
  if (rejection.second_try == Rejection::SecondTry::on_recovery) {
    return {.reason = rejection.reason,
            .next = "mend the node, and the update is tried once more by itself; or withdraw or replace that config",
            .may_pass = true};
  }
  return {rejection.reason, "withdraw or replace that config, or mend the cause and " + how_to_request("retry")};
}

Blocked given_up(const DiskFacts& disk, const TargetName& target, int failures) {
  return {last_failure(disk, target),
          fmt::format("it has failed after {} drains, and is not tried again; correct or delete the MachineConfig, or "
                      "mend the cause and {}",
                      failures, how_to_request("retry"))};
}

Blocked retry_held(const DiskFacts& disk, const TargetName& target, const PoolFacts& pool) {
  return {last_failure(disk, target),
          pool.is_paused ? "it is tried again when the pool is no longer paused"
                         : "it is tried again once the node can read whether its pool still wants it: " + pool.error};
}

Blocked local_change(const TargetName& held, const TargetName& desired) {
  return {
      fmt::format("{}: the node holds {}, which the cluster did not ask for, and going back takes a drain or a reboot",
                  plan::drift_headline(desired.config), held.config),
      fmt::format("correct the pool, or to go back and reboot, {}", how_to_request("force"))};
}

std::string held(const std::string& why) {
  return fmt::format("waiting to drain until the annotation machineconfiguration.openshift.io/{} is removed{}",
                     hold_annotation, why.empty() ? "" : ": " + text::truncated(why, 500));
}

std::string paused(const TargetName& target) {
  return fmt::format("waiting to begin the update to {} until the pool is no longer paused", target.config);
}

std::string outside_windows(const TargetName& target, const Closed& closed) {
  return fmt::format("waiting to begin the update to {} until the next window opens, at {}", target.config,
                     text::timestamp(closed.until));
}

std::string hook_waits(Hook hook, const std::string& objection) {
  return fmt::format("waiting to {}, as the hook {}", hook == Hook::before_drain ? "drain" : "reboot", objection);
}

Blocked hook_overdue(Hook hook, const std::string& objection, std::chrono::milliseconds patience) {
  return {fmt::format("for more than {} the node has been {}", text::duration(patience), hook_waits(hook, objection)),
          "mend what the hook waits for, as it is still being asked; or remove or mend the hook in a MachineConfig"};
}

std::string os_failed(const TargetName& target, const os::Transition& transition, std::string_view cause) {
  const auto& image = transition.to.image;
  if (image.empty() || image == transition.from.image)
    return fmt::format("failed to update OS to {}: {}", target.config, cause);
  return fmt::format("failed to update OS to {} of {}: {}", text::printable(image), target.config, cause);
}

std::string action_failed(const rendering::Action& action, std::string_view cause) {
  using Type = rendering::Action::Type;
  const auto what =
      action.type == Type::restart
          ? fmt::format("restarting {} service", action.service)
          : fmt::format("reloading {} configuration", action.type == Type::reload ? action.service : "daemon-reload");
  return fmt::format("could not apply update: {} failed. Error: {}", what, cause);
}

Blocked no_systemd(const TargetName& target, const std::string& action) {
  return {.reason = fmt::format("{} needs a {}, but the host's root has no systemd bus socket to ask for one",
                                target.config, action),
          .may_pass = true};
}

}  // namespace mcd::lifecycle::advice
