#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/plan/desired.hpp"
#include "rendering/delta.hpp"

namespace mcd::plan {

// A flaw is why an entry cannot be carried out as written. It refuses the update that brings it or changes that entry.
// Any other update makes nothing worse, and the node may have lived with it for years, so there it only warns.
struct Flaws {
  std::vector<rendering::Diagnostic> all;
  std::set<std::string> unwritable;  // The physical paths that are neither compared nor written.
};

// Two entries that land on one path.
void add_collision(const rendering::MachineConfig& config, const std::string& physical, const Entry& first,
                   const Entry& second, Flaws& flaws);
// Adds those that the config has on any node.
void add_own_flaws(const rendering::MachineConfig& config, const DesiredState& desired, Flaws& flaws);
// Adds those, and unknown owners, the agent's own paths, and entries beneath a file or link.
void add_flaws(const fsops::Root& root, const rendering::MachineConfig& config, const DesiredState& desired,
               Flaws& flaws);

void warn_of(const Flaws& flaws, std::vector<std::string>& warnings);

// Throws ConfigError with those that are not inherited. With no `current`, every flaw is new.
void refuse_new_flaws(const std::vector<rendering::Diagnostic>& flaws, const rendering::MachineConfig* current,
                      const rendering::MachineConfig& wanted);

}  // namespace mcd::plan
