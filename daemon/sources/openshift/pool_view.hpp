#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "daemon/sources/openshift/node_view.hpp"
#include "rendering/selector.hpp"

namespace mcd::openshift {

inline constexpr auto pools_path = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools";

// What the agent needs of a MachineConfigPool.
struct PoolView {
  std::string name;
  std::string target;  // spec.configuration.name; empty until the pool's first config is rendered.
  bool paused = false;
  rendering::Selector node_selector;
  rendering::Selector config_selector;   // It picks pinned image sets too.
  std::vector<std::string> pinned_sets;  // Their names, as the controller last filled them in.

  bool selects(const NodeView& node) const { return matches(node_selector, node.labels); }
  bool has_valid_selector() const;
};

PoolView parse_pool(const nlohmann::json& pool);
std::vector<PoolView> parse_pools(const nlohmann::json& list);

// The pool whose config the controller gives to the node: master, else a custom pool (as arbiter is), else worker.
// Null for a Windows node, a node in no pool or in two custom ones, and every node while any selector is invalid.
const PoolView* pool_of(const NodeView& node, const std::vector<PoolView>& pools);

}  // namespace mcd::openshift
