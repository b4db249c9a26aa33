#pragma once

#include <vector>

#include "daemon/sources/local/plugins.hpp"
#include "daemon/sources/local/sides.hpp"

// Bindings and placements decide which clusters get an ACM policy. That cannot be evaluated without the clusters.
namespace mcd::local {

// The policies, and the generators of policies, that may change nodes and are placed in another way.
std::vector<fragments::Unread> changed_placements(Sides& sides, const Plugins& plugins);

}  // namespace mcd::local
