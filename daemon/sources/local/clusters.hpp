#pragma once

#include <functional>
#include <string>

#include "daemon/sources/local/sides.hpp"

// A repository may serve many clusters. Each overlay is judged as one, and so are the files that no overlay has.
namespace mcd::local {

// The name is an overlay's or a folder's key, and is empty for a repository's only cluster. Those with nothing that
// could change a node are left out.
void for_each_cluster(const Repository& repository,
                      const std::function<void(const std::string& name, fragments::Inputs&)>& visit);

// The same for two repositories, without the overlays that their differences cannot reach.
void for_each_changed_cluster(
    Sides& sides,
    const std::function<void(const std::string& name, fragments::Inputs& before, fragments::Inputs& after)>& visit);

// What differs, belongs to no one cluster, and may change the nodes of any.
std::vector<fragments::Unread> changed_outside_clusters(Sides& sides);

// For a command that takes any number of paths. One path is a repository, and several make up one cluster.
void for_each_cluster_in(const std::vector<std::string>& paths,
                         const std::function<void(const std::string& name, fragments::Inputs&)>& visit);
// The same for a command that is about one cluster. Throws if there are several.
void with_the_cluster_in(const std::vector<std::string>& paths, const std::function<void(fragments::Inputs&)>& visit);

}  // namespace mcd::local
