#pragma once

#include <string>

#include "daemon/health/probe.hpp"
#include "fsops/root.hpp"

namespace mcd::openshift {

// Reads the Node once, as the kubelet, so that it needs no pod. The wait is a safe point.
health::NodeReport ask_for_node(const fsops::Root& root, const std::string& name, const std::string& boot_id);

}  // namespace mcd::openshift
