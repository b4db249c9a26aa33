#pragma once

#include <memory>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "fsops/root.hpp"

namespace mcd::openshift {

// OpenShift as a node's control plane: the Node's annotations, its MachineConfigNode, events from `event_source`, and
// the MachineConfigs. The Api must be watching the Node, and must outlive it.
std::unique_ptr<engine::ControlPlane> make_control_plane(Api& api, const std::string& payload_version,
                                                         const std::string& event_source);

}  // namespace mcd::openshift
