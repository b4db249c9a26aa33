#pragma once

#include <vector>

#include "daemon/sources/local/sides.hpp"
#include "daemon/sources/local/targets.hpp"

// An Argo CD Application, a Flux Kustomization or the like decides which clusters get a folder. That cannot be
// evaluated without the clusters.
namespace mcd::local {

// Those that differ, and whose folder may change nodes or is not here to be read.
std::vector<fragments::Unread> changed_applications(Sides& sides, const Targets& targets);

}  // namespace mcd::local
