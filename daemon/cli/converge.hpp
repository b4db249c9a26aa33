#pragma once

#include <functional>

#include "daemon/cli/options.hpp"
#include "daemon/state/machine.hpp"
#include "daemon/state/plan.hpp"
#include "daemon/state/settle.hpp"

namespace mcd::cli {

// How every local command changes the node: lock, recover, plan, download, commit, settle and print. Reboots when one
// is owed and `options.reboot` is set. `make_plan` may be called twice.
state::Settled converge(const state::Machine& machine, const Options& options,
                        const std::function<state::Plan()>& make_plan);

// Under the exclusive lock. Reboots as above.
state::Settled recover_and_report(const state::Machine& machine, const Options& options);

}  // namespace mcd::cli
