#include "daemon/pool/advice.hpp"

#include <fmt/core.h>

#include <array>

#include "daemon/runtime/text.hpp"

namespace mcd::pool {
namespace {

using Steps = std::vector<std::string>;

constexpr auto operator_oc = "oc -n openshift-machine-config-operator";
constexpr auto correct_config = "correct or delete the MachineConfig";

// Commands name the node when there is only one.
class Adviser {
 public:
  Adviser(const Group& group, const std::string& pool)
      : standing_(group.standing),
        node_(group.nodes.size() == 1 ? text::shell_word(group.nodes.front()) : "NODE"),
        pool_(text::shell_word(pool)),
        desired_(fit_to_show(standing_.desired)) {}

  std::string summary() const {
    const bool stuck = standing_.is_stuck;
    const char* cordon = standing_.is_cordoned ? ", and cordoned" : "";
    switch (standing_.cause) {
      case Cause::updated:
        return "updated";
      case Cause::waiting:
        return "waiting for the controller to start the update";
      case Cause::failed_earlier:
        return fmt::format("failed to update to {}, and waiting to be given the pool's config", desired_);
      case Cause::joining:
        return stuck ? "no daemon has ever reported" : "joining the cluster";
      case Cause::starting:
        return fmt::format("{} {}", stuck ? "the daemon has not picked up" : "about to update to", desired_);
      case Cause::draining:
        return fmt::format("{} for {}", stuck ? "the drain does not finish" : "draining", desired_);
      case Cause::applying:
        return fmt::format("{} {}", stuck ? "no sign of progress with the update to" : "updating to", desired_);
      case Cause::held:
        return "held back from the update to " + desired_;
      case Cause::outside_window:
        return "waiting for a window, to update to " + desired_;
      case Cause::stopped_by_pause:
        return "waiting for the pause to end, to update to " + desired_;
      case Cause::rebooting:
        return fmt::format("{} {}", stuck ? "not back from the reboot into" : "rebooting into", desired_);
      case Cause::uncordoning:
        return stuck ? "the controller does not answer the request to uncordon" : "being uncordoned";
      case Cause::not_ready:
        return stuck ? "not ready" : "not ready, as in a reboot";
      case Cause::cordoned:
        return "cordoned, and not for an update";
      case Cause::degraded:
        return fmt::format("degraded with no update under way{}", cordon);
      case Cause::update_failed:
        return fmt::format("failed to update to {}{}", desired_, cordon);
      case Cause::unreconcilable:
        return fmt::format("cannot take {} in place{}", desired_, cordon);
      case Cause::paused:
        return "the pool is paused, with nodes left to update";
      case Cause::rendering:
        return "the pool's first config is not rendered yet";
      case Cause::render_failed:
        return "the pool's MachineConfigs cannot be rendered";
      case Cause::building:
        return "no node is updating yet; the controller starts once the pool's image is built";
      case Cause::build_failed:
        return "the build of the pool's image failed";
      case Cause::invalid_selector:
        return "a pool's nodeSelector is invalid, which stops every pool";
      case Cause::invalid_max_unavailable:
        return "maxUnavailable is neither a number of nodes nor a percentage";
      case Cause::other_pool:
        return "waiting for the other pool of the control plane";
      case Cause::controller_idle:
        return "a node could update, and the controller starts none";
      case Cause::uncounted:
        return "every node is done, but the pool itself does not say so yet";
    }
    return "";
  }

  Steps next() const {
    if (!standing_.is_stuck && standing_.cause != Cause::paused) return {};
    switch (standing_.cause) {
      case Cause::joining:
      case Cause::starting:
      case Cause::applying:
        return {see_daemon()};
      case Cause::draining:
        return joined({unblock_drain(), see_controller()}, withdrawal());
      case Cause::held:
        return {fmt::format(
            "when it may drain, run `oc annotate node {} machineconfiguration.openshift.io/mcd-agent-hold-`", node_)};
      case Cause::rebooting:
        return {see_node(), see_daemon()};
      case Cause::not_ready:
        return {see_node()};
      case Cause::cordoned:
        return {fmt::format("when its maintenance is over, run `oc adm uncordon {}`", node_),
                "raise the pool's maxUnavailable, so that the other nodes update meanwhile"};
      case Cause::degraded:
        return by_daemon(mend_by_request(), mend_by_login());
      case Cause::update_failed:
        return joined(withdrawal(), retry());
      case Cause::unreconcilable:
        return withdrawal();
      case Cause::paused:
        return {fmt::format(R"(run `oc patch mcp {} --type merge -p '{{"spec":{{"paused":false}}}}'`)", pool_)};
      case Cause::render_failed:
        return {fmt::format("{} that the reason names", correct_config)};
      case Cause::build_failed:
        return {"find the failed build with `oc get machineosbuilds`, and correct the MachineOSConfig"};
      case Cause::invalid_selector:
        return {"correct that pool's spec.nodeSelector.matchExpressions"};
      case Cause::invalid_max_unavailable:
        return {fmt::format(R"(run `oc patch mcp {} --type merge -p '{{"spec":{{"maxUnavailable":1}}}}'`)", pool_)};
      case Cause::uncounted:
        return {"the controller also counts by `oc get machineconfignodes`, so look for one that differs from its Node",
                see_controller()};
      case Cause::other_pool:
        return {"free that pool first"};
      default:
        return {see_controller()};
    }
  }

 private:
  static Steps joined(Steps first, const Steps& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Steps by_daemon(Steps agent, Steps upstream) const {
    if (standing_.daemon != Daemon::unknown) return standing_.daemon == Daemon::agent ? agent : upstream;
    for (auto& step : agent) step.insert(0, "if the node runs mcd-agent: ");
    for (auto& step : upstream) step.insert(0, "if the node runs machine-config-daemon: ");
    return joined(agent, upstream);
  }

  std::string request(std::string_view verb) const {
    return fmt::format("`oc annotate node {} {}mcd-agent-request={}`", node_, openshift::annotation_prefix, verb);
  }

  std::string see_daemon() const {
    return fmt::format("find the daemon with `{} get pods --field-selector spec.nodeName={}`, and read its log",
                       operator_oc, node_);
  }

  static std::string see_controller() {
    return fmt::format("read the controller's log with `{} logs deployment/machine-config-controller`", operator_oc);
  }

  std::string see_node() const {
    return fmt::format("look at `oc describe node {}` and at its console; delete the Node if it is gone for good",
                       node_);
  }

  static std::string unblock_drain() {
    return "let the remaining pods go; `oc get pdb -A` shows the budgets that allow no disruption";
  }

  // The controller does not schedule this, so nothing else keeps it within maxUnavailable.
  static std::string forcing(const std::string& command) {
    return fmt::format("to apply everything again, with a drain and a reboot, run {}, on one node at a time", command);
  }

  Steps mend_by_request() const {
    return {fmt::format("to rewrite drifted files, with no reboot, run {}", request("repair")),
            "to keep an edit, put it in a MachineConfig", forcing(request("force"))};
  }

  Steps mend_by_login() const {
    return {fmt::format("undo the change that the reason names, in `oc debug node/{}`", node_),
            forcing(fmt::format("`oc debug node/{} -- chroot /host touch /run/machine-config-daemon-force`", node_))};
  }

  Steps retry() const {
    return by_daemon({fmt::format("if the config is right, mend the cause and run {}", request("retry"))},
                     {"if the config is right, mend the cause; the daemon tries again by itself"});
  }

  // The controller gives a cordoned node no other config, and machine-config-daemon never gives an update up.
  Steps withdrawal() const {
    const bool is_held = standing_.is_cordoned || standing_.current == standing_.desired;
    const auto enough = fmt::format("{}, and the node follows by itself", correct_config);
    if (!is_held) return {enough};
    const auto prefix = openshift::annotation_prefix;
    auto changes = fmt::format("{}desiredConfig={}", prefix, text::shell_word(standing_.current));
    if (standing_.current_image != standing_.desired_image) {
      const auto& image = standing_.current_image;
      changes += fmt::format(" {}desiredImage{}", prefix, image.empty() ? "-" : "=" + text::shell_word(image));
    }
    return by_daemon({enough}, {fmt::format("{}, then withdraw the update with `oc annotate node {} --overwrite {}`",
                                            correct_config, node_, changes)});
  }

  const Standing& standing_;
  std::string node_;
  std::string pool_;
  std::string desired_;
};

}  // namespace

Advice advice_for(const Group& group, const std::string& pool) {
  const Adviser adviser(group, pool);
  Advice advice{adviser.summary(), adviser.next()};
  for (auto& step : advice.next) step = text::printable(step);
  return advice;
}

std::string_view to_string(Cause cause) {
  constexpr std::array names{"updated",        "waiting",          "failed-earlier",
                             "joining",        "starting",         "held",
                             "outside-window", "stopped-by-pause", "draining",
                             "applying",       "rebooting",        "uncordoning",
                             "not-ready",      "cordoned",         "degraded",
                             "update-failed",  "unreconcilable",   "paused",
                             "rendering",      "render-failed",    "building",
                             "build-failed",   "invalid-selector", "invalid-max-unavailable",
                             "other-pool",     "controller-idle",  "uncounted"};
  static_assert(names.size() == static_cast<std::size_t>(Cause::uncounted) + 1);
  return names.at(static_cast<std::size_t>(cause));
}

std::string_view to_string(Daemon daemon) {
  constexpr std::array names{"", "mcd-agent", "machine-config-daemon"};
  return names.at(static_cast<std::size_t>(daemon));
}

}  // namespace mcd::pool
