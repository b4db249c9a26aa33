#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/node_view.hpp"

// The cluster's objects that the daemon reads, and what it takes from each.
namespace mcd::openshift {

struct Query {
  std::string path;
  std::string task;  // Completes "waiting to ...".
};

Query machine_config_query(std::string_view name);

Query disruption_policy_query();
// The default policy when there is no MachineConfiguration.
engine::ClusterPolicy disruption_policy_in(const std::optional<std::string>& body);

// From the list of them all, since only their selectors say which pool a node is in.
lifecycle::PoolFacts pool_in(const std::string& list, const NodeView& node);

// The version of OpenShift that made a ControllerConfig or a rendered config.
std::string release_of(const nlohmann::json& object);

struct FeatureGates {
  std::string version;
  std::set<std::string> enabled;
  bool operator==(const FeatureGates&) const = default;
};

inline constexpr const char* feature_gates_path = "/apis/config.openshift.io/v1/featuregates";
Query feature_gates_query();
// The gates of that version. If the cluster does not list it, those of its first version, which is its newest.
FeatureGates feature_gates_in(const std::optional<std::string>& body, std::string_view payload_version);

}  // namespace mcd::openshift
