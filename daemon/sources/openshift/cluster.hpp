#pragma once

#include <memory>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/health/probe.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "fsops/root.hpp"

namespace mcd::openshift {

// OpenShift as a node's control plane: the Node's annotations, its MachineConfigNode, events from `event_source`, and
// the MachineConfigs. The Api must be watching the Node, and must outlive it.
std::unique_ptr<engine::ControlPlane> make_control_plane(Api& api, const std::string& payload_version,
                                                         const std::string& event_source);

// Reads the Node once, as the kubelet, so that it needs no pod. The wait is a safe point.
health::NodeReport ask_for_node(const fsops::Root& root, const std::string& name, const std::string& boot_id);

}  // namespace mcd::openshift
