#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/desired.hpp"
#include "rendering/changes.hpp"

namespace mcd::plan {

// Why an entry cannot be carried out as written. It refuses the update that brings it or changes that entry. Any other
// update makes nothing worse, and the node may have lived with it for years, so there it only warns.
struct Flaw {
  enum class Kind { wrong_hash, refusal, owner, conflict };
  Kind kind = Kind::conflict;
  std::string path;         // As the config spells it.
  std::string message;      // With the file, the field and the cause.
  std::string consequence;  // Of living with it.
  std::string remedy;
  std::string unwritable;  // The physical path that is neither compared nor written, if any.

  // What must be unchanged: the one or the others.
  std::optional<rendering::Diagnostic> objection;
  std::vector<rendering::Change> entries;
};

using Flaws = std::vector<Flaw>;

// Two entries that land on one path.
Flaw collision(const rendering::MachineConfig& config, const std::string& physical, const Entry& first,
               const Entry& second, bool agree);
// Adds those that the config has on any node.
void add_objections(const rendering::MachineConfig& config, const DesiredState& desired, Flaws& flaws);
// Adds those, and unknown owners, the agent's own paths, and entries beneath a file or link.
void add_flaws(const fsops::Root& root, const rendering::MachineConfig& config, const DesiredState& desired,
               Flaws& flaws);

// `delta` is that from `current` to the config that has the flaw.
bool is_inherited(const Flaw& flaw, const rendering::MachineConfig& current, const rendering::ConfigDelta& delta);
// Throws ConfigError with those that are not inherited. With no `current`, every flaw is new.
void refuse_new_flaws(const Flaws& flaws, const rendering::MachineConfig* current,
                      const rendering::MachineConfig& wanted);

}  // namespace mcd::plan
