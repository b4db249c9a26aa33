#pragma once

#include <memory>

#include "daemon/node/daemon.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::tasks {

// The features that few clusters use, as one task. None of them can fail the daemon. Both arguments must outlive it.
std::unique_ptr<node::BackgroundTask> make_side_tasks(openshift::Api& api, const update::Machine& machine);

}  // namespace mcd::tasks
