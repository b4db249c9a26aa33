#pragma once

#include <string>
#include <vector>

#include "daemon/pool/node_standing.hpp"

namespace mcd::pool {

// Nodes that stand alike, or a cause of the pool's own, which has no nodes.
struct Group {
  // The first node's, with the earliest time of all. NODE stands for the name in reasons that differ only in that.
  Standing standing;
  std::vector<std::string> nodes;
};

// The stuck ones come first, and those that only wait come last. Nodes with nothing left to do are in none.
std::vector<Group> groups_of(const std::vector<Standing>& of_the_pool, const std::vector<Standing>& of_nodes);

}  // namespace mcd::pool
