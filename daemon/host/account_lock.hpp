#pragma once

#include "daemon/host/machine.hpp"
#include "daemon/plan/plan.hpp"
#include "fsops/fd.hpp"

namespace mcd::host {

// passwd, usermod and systemd-sysusers rewrite the account files whole, under the lock of lckpwdf(3). If a transaction
// changes one of those files, these wait for that lock as they do, and hold it until the descriptor is closed.
fsops::Fd lock_accounts_for(const plan::Plan& plan, const Machine& machine);
// A mix of two configs is worse than a race with such a program, so this one goes on without a lock that it cannot get.
fsops::Fd lock_accounts_for_undo(const Machine& machine);

}  // namespace mcd::host
