#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/sources/local/builds.hpp"

// An ACM policy may wait for others to be compliant. So a change to one of those may let it apply what it holds.
namespace mcd::local {

// It needs no parsing, and may be wrongly true.
bool has_waiting_policy(const Repository& repository);

// All that decides which clusters get a policy, or the policies of a generator.
using PlacesOf = std::function<std::string(const Manifest&)>;

// What each policy for nodes waits for, among a hub's policies, sets and generators.
std::vector<fragments::Unread> waits_in(const std::vector<Manifest>& manifests, const Repository& repository,
                                        const PlacesOf& places_of);

}  // namespace mcd::local
