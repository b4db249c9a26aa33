#include "daemon/sources/openshift/queries.hpp"

#include "daemon/kube/client.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/openshift/pool_view.hpp"

namespace mcd::openshift {

Query machine_config_query(std::string_view name) {
  return {kube::object_path("/apis/machineconfiguration.openshift.io/v1/machineconfigs", name),
          "read MachineConfig " + text::printable(name)};
}

Query disruption_policy_query() {
  return {"/apis/operator.openshift.io/v1/machineconfigurations/cluster", "read the disruption policy"};
}

engine::ClusterPolicy disruption_policy_in(const std::optional<std::string>& body) {
  if (!body) return {rendering::default_disruption_policy()};
  const auto object = kube::parse_object(*body);
  return {rendering::parse_disruption_policy(*body, "MachineConfiguration cluster"),
          kube::number_at(*object, {"status", "observedGeneration"}) <
              kube::number_at(*object, {"metadata", "generation"})};
}

lifecycle::PoolFacts pool_in(const std::string& list, const NodeView& node) {
  const auto pools = parse_pools(*kube::parse_object(list));
  const auto* pool = pool_of(node, pools);
  return pool != nullptr ? lifecycle::PoolFacts{pool->target, pool->paused} : lifecycle::PoolFacts();
}

std::string release_of(const nlohmann::json& object) {
  return kube::text_at(object, {"metadata", "annotations", "machineconfiguration.openshift.io/release-image-version"});
}

Query feature_gates_query() { return {kube::object_path(feature_gates_path, "cluster"), "read the feature gates"}; }

FeatureGates feature_gates_in(const std::optional<std::string>& body, std::string_view payload_version) {
  if (!body) return {};
  const auto object = kube::parse_object(*body);
  const nlohmann::json* chosen = nullptr;
  for (const auto* release : kube::items_at(*object, {"status", "featureGates"})) {
    if (chosen == nullptr || kube::text_at(*release, {"version"}) == payload_version) chosen = release;
  }
  if (chosen == nullptr) return {};
  FeatureGates gates{kube::text_at(*chosen, {"version"})};
  for (const auto* gate : kube::items_at(*chosen, {"enabled"})) gates.enabled.insert(kube::text_at(*gate, {"name"}));
  return gates;
}

}  // namespace mcd::openshift
