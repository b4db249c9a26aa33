#include "daemon/pool/upgrade.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "daemon/pool/node_standing.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/openshift/protocol.hpp"
#include "rendering/release.hpp"

namespace mcd::pool {
namespace {

constexpr const char* agent_name = "mcd-agent";
constexpr const char* upstream_name = "machine-config-daemon";
constexpr const char* images_name = "machine-config-operator-images";

bool has_overlay(const ReleaseFacts& release) { return std::ranges::count(release.overrides, images_name) > 0; }

// The agent's annotation stays when upstream's daemon takes a node back, so the pods come first. With the overlay
// image, upstream's pod is the agent.
Fleet fleet_of(const NodeFacts& node, const ReleaseFacts& release) {
  const auto words = text::split(fit_to_show(node.view.annotation(openshift::version_annotation)), ' ');
  if (node.pods.contains(upstream_name) && !has_overlay(release)) return {upstream_name};
  if (words.size() >= 2) return {agent_name, words[0], words[1]};
  if (node.pods.contains(agent_name) && !node.pods.contains(upstream_name)) return {agent_name};
  const auto writer = daemon_of(node);
  return {writer == Daemon::unknown ? "" : writer == Daemon::agent ? agent_name : upstream_name};
}

void add_obstacles(const ClusterFacts& cluster, Upgrade& upgrade) {
  const auto& release = cluster.release;
  for (const auto& fleet : upgrade.fleets) {
    // 0.2.0 was written for 4.22.
    const auto newest = fleet.newest_release.empty() ? "4.22" : fleet.newest_release;
    if (fleet.daemon != agent_name || !rendering::is_after_release(upgrade.to, newest)) continue;
    upgrade.obstacles.push_back(
        {"unknown-release", fmt::format("this mcd-agent does not know OpenShift {}", upgrade.to),
         "upgrade the agent first, or move these nodes back to machine-config-daemon", fleet.nodes});
  }
  std::vector<std::string> shared;
  for (const auto& node : cluster.nodes) {
    if (node.pods.contains(agent_name) && node.pods.contains(upstream_name)) shared.push_back(node.name);
  }
  if (!shared.empty()) {
    upgrade.obstacles.push_back(
        {"two-daemons", "mcd-agent does nothing, because machine-config-daemon's pod is there too",
         "give machine-config-daemon's DaemonSet its node affinity again, as in docs/moving.md", shared});
  }
  for (const auto& name : release.overrides) {
    const bool is_overlay = name == images_name;
    const auto* harm =
        is_overlay ? "; after a patch upgrade the operator would be Degraded, and send no certificates" : "";
    upgrade.obstacles.push_back(
        {is_overlay ? "overlay" : "override",
         fmt::format("the ClusterVersion's override of {} blocks a minor upgrade{}", name, harm),
         is_overlay ? "follow the steps for the overlay image in docs/cluster-upgrades.md"
                    : "remove it from spec.overrides with `oc edit clusterversion version`"});
  }
  for (const auto& [type, status] : {std::pair("Degraded", "True"), std::pair("Upgradeable", "False")}) {
    const auto* condition = release.operator_conditions.find(type, status);
    if (condition == nullptr) continue;
    upgrade.obstacles.push_back(
        {"operator",
         fmt::format("the machine-config operator has {}={}: {}", type, status, fit_to_show(condition->message)),
         "`oc describe clusteroperator machine-config` says more"});
  }
}

}  // namespace

Upgrade judge_upgrade(const ClusterFacts& cluster, const std::string& wanted) {
  const auto& release = cluster.release;
  const auto& going_to =
      rendering::is_after_release(release.rendered, release.desired) ? release.rendered : release.desired;
  Upgrade upgrade{release.current.empty() ? going_to : release.current, wanted.empty() ? going_to : wanted};
  for (const auto& node : cluster.nodes) {
    auto its = fleet_of(node, release);
    const auto key = [](const Fleet& each) { return std::tie(each.daemon, each.version, each.newest_release); };
    const auto known = std::ranges::find(upgrade.fleets, key(its), key);
    (known != upgrade.fleets.end() ? *known : upgrade.fleets.emplace_back(std::move(its))).nodes.push_back(node.name);
  }
  add_obstacles(cluster, upgrade);
  return upgrade;
}

}  // namespace mcd::pool
