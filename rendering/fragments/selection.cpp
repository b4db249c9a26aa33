#include "rendering/fragments/selection.hpp"

#include <algorithm>

#include "rendering/metadata.hpp"

namespace mcd::fragments {
namespace {

// The workers' configs come first, so that a custom pool's override them whatever their names.
Selection select_by(const Inputs& inputs, const std::optional<Selector>& selector) {
  std::multimap<std::string, const Fragment*> ordered;
  for (const Fragment& fragment : inputs.fragments) {
    if (fragment.is_rendered() || (selector && !matches(*selector, fragment.labels))) continue;
    // A bare Ignition config has no name, and comes last, in the order given.
    const char* group = fragment.is_ignition ? "3" : fragment.role() == "worker" ? "1" : "2";
    ordered.emplace(group + fragment.origin.config, &fragment);
  }
  Selection selection;
  for (const auto& item : ordered) selection.push_back(item.second);
  return selection;
}

}  // namespace

std::map<std::string, Labels> labels_of_pools(const Inputs& inputs) {
  auto pools = inputs.pool_labels;
  for (const std::string name : {"master", "worker"}) {
    pools[name].insert({{std::string(pool_label) + name, ""}, {"machineconfiguration.openshift.io/mco-built-in", ""}});
  }
  return pools;
}

bool inherits_from_workers(const std::string& pool) { return pool != "master" && pool != "arbiter"; }

bool has_pool(const Inputs& inputs, const Inputs& other, const std::string& pool) {
  const auto is_declared = [&](const Inputs& side) { return std::ranges::count(side.pools, pool, &Pool::name) > 0; };
  return !inherits_from_workers(pool) || is_declared(inputs) || !is_declared(other);
}

std::set<std::string> pools_of(const Inputs& inputs) {
  std::set<std::string> names;
  for (const Pool& pool : inputs.pools) names.insert(pool.name);
  for (const Fragment& fragment : inputs.fragments) names.insert(fragment.role());
  names.erase("");
  return names;
}

Selection select_pool(const Inputs& inputs, const std::string& pool) {
  const auto declared = std::ranges::find(inputs.pools, pool, &Pool::name);
  if (declared != inputs.pools.end()) return select_by(inputs, declared->selector);
  LabelRequirement roles{rendering::role_label, "In", {pool}};
  if (inherits_from_workers(pool)) roles.values.emplace_back("worker");
  return select_by(inputs, Selector{roles});
}

Selection select_all(const Inputs& inputs) { return select_by(inputs, std::nullopt); }

std::string pool_of_rendered(const std::string& name) {
  constexpr std::string_view prefix = "rendered-";
  const std::size_t end = name.rfind('-');
  return name.starts_with(prefix) && end > prefix.size() ? name.substr(prefix.size(), end - prefix.size()) : "";
}

}  // namespace mcd::fragments
