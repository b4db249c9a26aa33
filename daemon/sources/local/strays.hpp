#pragma once

#include <vector>

#include "daemon/sources/local/targets.hpp"

namespace mcd::local {

// The files that may bear on nodes, and cannot be judged with any cluster.
std::vector<fragments::Unread> strays_in(const Repository& repository, const Targets& targets);

}  // namespace mcd::local
