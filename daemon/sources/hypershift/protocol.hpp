#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "daemon/sources/openshift/protocol.hpp"

// How HyperShift's use of the Node's annotations differs from OpenShift's. All of it is pure.
namespace mcd::hypershift {

// Unset until the controller has asked for an update. A node that was never updated holds `provisioned`.
std::optional<lifecycle::ClusterFacts> facts_of(const openshift::NodeView& node, const std::string& provisioned);

// The controller deletes the pod of such a node, so whatever the daemon began or reported there would stay for ever.
bool is_finished(const openshift::NodeView& node);

// The controller reports only Degraded, and while any node says that, it delivers no corrected config. So a failure
// that lasts says Unreconcilable for a moment now and then. All nodes must do so at once, so this goes by the time of
// day.
inline constexpr std::chrono::seconds opening_period{300};
inline constexpr std::chrono::seconds opening_length{20};

struct FailureState {
  lifecycle::NodeState state;
  std::chrono::seconds lasts;
};
FailureState failure_state(std::chrono::sys_seconds failing_since, std::chrono::sys_seconds now);

}  // namespace mcd::hypershift
