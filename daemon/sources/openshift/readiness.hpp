#pragma once

#include "daemon/health/probe.hpp"
#include "daemon/kube/client.hpp"

namespace mcd::openshift {

// Reads the Node and its Lease once, as the kubelet, so that it needs no pod. The waits are safe points.
health::NodeReport ask_for_node(const fsops::Root& root, const std::string& name, const std::string& boot_id);
// Lists the control plane once, for which the client needs the right.
health::SickPeers ask_for_peers(kube::Client& client, const std::string& name);

}  // namespace mcd::openshift
