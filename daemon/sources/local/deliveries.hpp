#pragma once

#include <vector>

#include "daemon/sources/local/repository.hpp"

// Some files hold nothing that changes a node, and decide which clusters get the objects that do: a generator of
// policies, a policy's placement, and an Argo CD Application or the like. None can be evaluated without the clusters.
namespace mcd::local {

std::vector<fragments::Unread> find_deliveries(const Repository& repository);
// Whether it holds nothing else.
bool is_generator_of_policies(const fragments::InputFile& file);

}  // namespace mcd::local
