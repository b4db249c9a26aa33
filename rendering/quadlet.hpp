#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

// The service that podman's generator makes of a system quadlet, or of one of its drop-ins.
std::optional<std::string> service_of_quadlet(std::string_view path);
// The path of each, by its service. Left out are empty ones, and those that choose another name for the service.
std::map<std::string, std::string> quadlets_of(const MachineConfig& config);

}  // namespace mcd::rendering
