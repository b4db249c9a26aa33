#pragma once

#include <string>

#include "daemon/kube/client.hpp"
#include "daemon/pool/pending.hpp"

namespace mcd::pool {

// Only reads. Throws, with the way out, when the pools or the nodes cannot be listed, or no pool is called `wanted`;
// an empty name asks for any. What else cannot be listed is left out, with a warning.
ClusterFacts read_pools(kube::Client& client, const std::string& server, const std::string& wanted);
// Each is read once. The client must outlive them.
Objects objects_of(kube::Client& client);

}  // namespace mcd::pool
