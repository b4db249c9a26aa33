#pragma once

#include <vector>

#include "daemon/plan/entry.hpp"
#include "daemon/secrets/scrubber.hpp"
#include "fsops/root.hpp"

namespace mcd::secrets {

// One that knows what the configs hold, what the node has at their secret paths, and the node's own credentials.
secrets::Scrubber scrubber_for(const fsops::Root& root, const std::vector<plan::Config>& configs,
                               secrets::Reading reading);

}  // namespace mcd::secrets
