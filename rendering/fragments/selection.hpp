#pragma once

#include <set>
#include <string>

#include "rendering/fragments/inputs.hpp"
#include "rendering/merge.hpp"

// Which MachineConfigs make up a pool's config. A selection also has those that could not be read.
namespace mcd::fragments {

using rendering::Selection;

// With a pool's name, the label by which other objects select it.
inline constexpr std::string_view pool_label = "pools.operator.machineconfiguration.openshift.io/";

// Of the pools among the inputs, and of the two that every cluster has.
std::map<std::string, Labels> labels_of_pools(const Inputs& inputs);
bool inherits_from_workers(const std::string& pool);
// False for a custom pool that only the other side declares. Its nodes are workers here.
bool has_pool(const Inputs& inputs, const Inputs& other, const std::string& pool);

// The pools among the inputs, and the roles.
std::set<std::string> pools_of(const Inputs& inputs);

// By that MachineConfigPool's selector. Without one, by role, and a custom pool has the workers' configs too.
Selection select_pool(const Inputs& inputs, const std::string& pool);
// All but the rendered configs.
Selection select_all(const Inputs& inputs);

// "worker" for "rendered-worker-1a2b"; else empty.
std::string pool_of_rendered(const std::string& name);

}  // namespace mcd::fragments
