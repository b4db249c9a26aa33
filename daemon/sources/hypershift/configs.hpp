#pragma once

#include <optional>
#include <string>

#include "fsops/root.hpp"

// Where a hosted node's configs come from. HyperShift calls each by a hash, which is not in the MachineConfig, so each
// gets that hash for a name on its way in.
namespace mcd::hypershift {

struct Mounted {
  std::string hash;                   // Empty when the directory has none.
  std::optional<std::string> config;  // Set when that is the hash which was asked for.
};
Mounted read_mounted(const fsops::Root& root, const std::string& directory, const std::string& hash);

// Both daemons record a hosted node's config in paths::hosted_config. If that is missing, this fills it with the config
// that the node was provisioned with.
void record_provisioned_config(const fsops::Root& root);
// What is recorded there, or nothing.
std::optional<std::string> recorded_config(const fsops::Root& root, const std::string& name);
// A node that was never updated has no hash, so its config goes by this name.
std::string name_of_provisioned_config(const fsops::Root& root);

}  // namespace mcd::hypershift
