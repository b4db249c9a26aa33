#pragma once

#include <string>

#include "fsops/root.hpp"
#include "rendering/machine_config.hpp"

// Whoever can pull an OS image can read all of it, whatever the modes of its files are.
namespace mcd::plan {

// Throws ConfigError if `wanted` has a pull secret or a private key that `current` has not built in already.
void refuse_to_build_secrets_in(const rendering::MachineConfig* current, const rendering::MachineConfig& wanted);

// Whether an image must keep no copy of the file at `physical`, which a config replaces.
bool is_secret_of_image(const fsops::Root& root, const std::string& path, const std::string& physical);

}  // namespace mcd::plan
