#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/local/builds.hpp"

// An ACM policy may wait for others to be compliant, and an upgrade takes its policies in turn. So a change to what
// comes first may let a node object go ahead.
namespace mcd::local {

// It needs no parsing, and may be wrongly true.
bool has_waits(const Repository& repository);

// All that decides which clusters get a policy, or the policies of a generator.
using PlacesOf = std::function<std::string(const Manifest&)>;

// What each policy for nodes waits for, among a hub's policies, sets, upgrades and generators.
std::vector<fragments::Unread> waits_in(const std::vector<Manifest>& manifests, const Repository& repository,
                                        const PlacesOf& places_of);

// The keys of the files that any such policy may wait for, going by the sources alone.
std::set<std::string> awaited_files_in(const Repository& repository);

}  // namespace mcd::local
