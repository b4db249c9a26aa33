#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

// What is wrong with a file that CRI-O or the kubelet must be able to read, for the paths that they read. It gives a
// line, and quotes nothing.
std::optional<std::string> fault_in_content(std::string_view path, std::string_view content);
// The same, by their paths, for the files that an update writes.
std::map<std::string, std::string> faults_brought(const MachineConfig& from, const MachineConfig& to);

}  // namespace mcd::rendering
