#pragma once

#include "daemon/host/machine.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::tasks {

// The work that goes on in every state of a managed node. It is called after each event, so it returns at once when
// there is nothing to do. It waits for no server, and cannot fail the daemon. Both arguments must outlive it.
std::function<void()> make_tasks(openshift::Api& api, const host::Machine& machine);

}  // namespace mcd::tasks
