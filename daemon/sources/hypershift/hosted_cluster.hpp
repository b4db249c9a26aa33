#pragma once

#include <memory>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::hypershift {

// HyperShift as a node's control plane: the Node's annotations, and the ConfigMap that is mounted at `directory` in the
// host's root. The Api must be watching the Node. It and the root must outlive the result.
std::unique_ptr<engine::ControlPlane> make_control_plane(openshift::Api& api, const fsops::Root& root,
                                                         const std::string& directory);

// Returns once the node has a record of its config. Until then the node is Degraded, with the cause.
void wait_for_record(const fsops::Root& root, engine::ControlPlane& control_plane);

}  // namespace mcd::hypershift
