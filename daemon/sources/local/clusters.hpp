#pragma once

#include <functional>
#include <string>

#include "daemon/sources/local/sides.hpp"

// A repository may serve many clusters. Each overlay is judged as one, and so are the files that no overlay has.
namespace mcd::local {

// The name is an overlay's or a folder's key, with a policy's name if its audience is judged apart. It is empty for a
// repository's only cluster.
using VisitOne = std::function<void(const std::string& name, fragments::Inputs&)>;
using VisitBoth = std::function<void(const std::string& name, fragments::Inputs& before, fragments::Inputs& after)>;

// Those with nothing that could change a node are left out, and so are those that the differences cannot reach.
void for_each_changed_cluster(Sides& sides, const VisitBoth& visit);

// What differs, belongs to no one cluster, and may change the nodes of any.
std::vector<fragments::Unread> changed_outside_clusters(Sides& sides);

// For a command that takes any number of paths. One path is a repository, and several make up one cluster.
void for_each_cluster_in(const std::vector<std::string>& paths, const VisitOne& visit);
// The same for a command that is about one cluster, which gets every policy. Throws if there are several.
void with_the_cluster_in(const std::vector<std::string>& paths, const std::function<void(fragments::Inputs&)>& visit);

}  // namespace mcd::local
