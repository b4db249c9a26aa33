#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/pull_queue.hpp"
#include "daemon/sources/openshift/pool_view.hpp"

// Which PinnedImageSets are a node's. All of it is pure.
namespace mcd::tasks {

struct PinnedSet {
  images::ImageSet content;
  openshift::Labels labels;
  std::string resource_version;
};

// An image's name goes into CRI-O's config, so one that the CRD should have refused is refused here.
PinnedSet parse_pinned_set(const nlohmann::json& set);

// Whether the node is to hold the set's images, and whether its pool counts it for that.
enum class Claim { none, secondary_pool, primary_pool };

// This goes by the pools' selectors, since the controller fills in spec.pinnedImageSets only some seconds later. Unset
// when the pools do not say whose node it is.
std::optional<Claim> claim_on(const openshift::NodeView& node, const openshift::Labels& set,
                              const std::vector<openshift::PoolView>& pools);

// Why no pull may start; empty when one may.
std::string objection_to_pulls(const openshift::NodeView& node);

}  // namespace mcd::tasks
