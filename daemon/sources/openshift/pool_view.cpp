#include "daemon/sources/openshift/pool_view.hpp"

#include <algorithm>

#include "daemon/kube/json.hpp"

namespace mcd::openshift {
namespace {

using rendering::LabelRequirement;

rendering::Selector parse_selector(const nlohmann::json& selector) {
  rendering::Selector requirements;
  for (const auto& [key, value] : kube::texts_at(selector, {"matchLabels"})) {
    requirements.push_back({.key = key, .operation = "In", .values = {value}});
  }
  for (const auto* expression : kube::items_at(selector, {"matchExpressions"})) {
    LabelRequirement requirement{.key = kube::text_at(*expression, {"key"}),
                                 .operation = kube::text_at(*expression, {"operator"})};
    for (const auto* value : kube::items_at(*expression, {"values"})) {
      requirement.values.push_back(kube::text_at(*value, {}));
    }
    requirements.push_back(std::move(requirement));
  }
  return requirements;
}

}  // namespace

bool PoolView::has_valid_selector() const { return std::ranges::all_of(node_selector, &LabelRequirement::valid); }

PoolView parse_pool(const nlohmann::json& pool) {
  std::vector<std::string> pinned_sets;
  for (const auto* set : kube::items_at(pool, {"spec", "pinnedImageSets"})) {
    pinned_sets.push_back(kube::text_at(*set, {"name"}));
  }
  return {.name = kube::text_at(pool, {"metadata", "name"}),
          .target = kube::text_at(pool, {"spec", "configuration", "name"}),
          .paused = kube::flag_at(pool, {"spec", "paused"}),
          .node_selector = parse_selector(kube::value_at(pool, {"spec", "nodeSelector"})),
          .config_selector = parse_selector(kube::value_at(pool, {"spec", "machineConfigSelector"})),
          .pinned_sets = std::move(pinned_sets)};
}

std::vector<PoolView> parse_pools(const nlohmann::json& list) {
  std::vector<PoolView> pools;
  for (const auto* pool : kube::items_at(list, {"items"})) pools.push_back(parse_pool(*pool));
  return pools;
}

const PoolView* pool_of(const NodeView& node, const std::vector<PoolView>& pools) {
  const auto os = node.labels.find("kubernetes.io/os");
  if (os != node.labels.end() && os->second == "windows") return nullptr;
  if (!std::ranges::all_of(pools, &PoolView::has_valid_selector)) return nullptr;

  const PoolView* master = nullptr;
  const PoolView* custom = nullptr;
  const PoolView* worker = nullptr;
  for (const PoolView& pool : pools) {
    if (!pool.selects(node)) continue;
    if (pool.name == "master") {
      master = &pool;
    } else if (pool.name == "worker") {
      worker = &pool;
    } else if (custom) {
      return nullptr;  // Even on a master.
    } else {
      custom = &pool;
    }
  }
  if (master) return master;
  return custom ? custom : worker;
}

}  // namespace mcd::openshift
