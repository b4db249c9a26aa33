#pragma once

#include <string>

#include "daemon/kube/credentials.hpp"
#include "daemon/pool/facts.hpp"

namespace mcd::pool {

// Only reads. Throws, with the way out, when the pools or the nodes cannot be listed, or no pool is called `wanted`;
// an empty name asks for any. What else cannot be listed is left out, with a warning.
ClusterFacts read_pools(const kube::Credentials& credentials, const std::string& wanted);

}  // namespace mcd::pool
