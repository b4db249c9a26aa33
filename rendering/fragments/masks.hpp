#pragma once

#include <vector>

#include "rendering/fragments/inputs.hpp"

// A merge hides a change that another object overrides or repeats. That holds only if the cluster has the other one.
namespace mcd::fragments {

// The changes that are hidden by an object with another carrier.
std::vector<Unread> masked_changes(const Inputs& before, const Inputs& after);
// Whether a cluster may get one of the changed objects, and not the disruption policy of `after`.
bool may_lack_policy(const Inputs& before, const Inputs& after);

}  // namespace mcd::fragments
