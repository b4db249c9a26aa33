#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mcd::rendering {

// The service that podman's generator makes of a system quadlet, or of one of its drop-ins.
std::optional<std::string> service_of_quadlet(std::string_view path);

}  // namespace mcd::rendering
