#pragma once

#include <vector>

#include "daemon/plan/accounts/homes.hpp"
#include "daemon/plan/plan.hpp"

namespace mcd::plan {

// sshd reads more files than the one that a config's keys go to, and older releases wrote the keys to another. So a key
// that leaves the config leaves those too, but for any that the config itself writes. The keys that stay there, and
// that the config does not have, are named in a warning. A file that cannot be rewritten is a gap.
std::vector<PathChange> revoke_stray_keys(const fsops::Root& root, const std::vector<Home>& from,
                                          const std::vector<Home>& to, Plan& plan);

}  // namespace mcd::plan
