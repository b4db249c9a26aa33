#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/plan/desired.hpp"
#include "fsops/root.hpp"

namespace mcd::doctor {

// A drop-in that no config manages, and that systemd reads for a unit that one does.
struct StrayDropin {
  std::string path;
  std::vector<std::string> units;
  std::string hides;  // A managed drop-in of the same name, which systemd then leaves out.
};

// Leaves out what the OS image ships, what its generators make, and what OpenShift writes on healthy nodes.
std::vector<StrayDropin> find_stray_dropins(const fsops::Root& root, const std::set<std::string>& units,
                                            const plan::DesiredState& desired);

}  // namespace mcd::doctor
