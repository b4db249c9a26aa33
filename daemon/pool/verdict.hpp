#pragma once

#include <string>
#include <vector>

#include "daemon/pool/groups.hpp"

namespace mcd::pool {

struct PoolVerdict {
  enum class State { done, progressing, paused, stuck };
  std::string name;
  State state = State::done;
  PoolTarget target;
  PoolSources sources;
  std::vector<Standing> nodes;
  std::size_t updated_count = 0;
  std::optional<int> max_unavailable;  // In nodes; unset when it is invalid.
  std::vector<Group> groups;
  std::vector<std::string> ambiguous;  // Selected by this pool and by two custom ones, so managed by none.
};

// What the node controller will do with each pool if nobody steps in. A pool is stuck when it is not done and nothing
// is under way or can start, unless only a pause is in the way.
std::vector<PoolVerdict> judge_pools(const ClusterFacts& cluster, std::int64_t now);

}  // namespace mcd::pool
