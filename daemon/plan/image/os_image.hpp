#pragma once

#include <optional>
#include <string>

#include "daemon/plan/entry.hpp"
#include "fsops/root.hpp"

// Configs that are built into an OS image.
namespace mcd::plan {

// Of a root with no deployment: whether it is the tree of an ostree or bootc image, as in a container build.
bool is_os_image(const fsops::Root& root);
// The file from which bootc takes the config's kernel arguments; an absence when it has none. Unset without bootc.
std::optional<Entry> baked_arguments_entry(const fsops::Root& root, const rendering::OsSpec& os);
// Throws ConfigError for the OS fields that differ from `current`'s and that an image cannot carry.
void refuse_what_an_image_cannot_carry(const fsops::Root& root, const rendering::OsSpec& current,
                                       const rendering::MachineConfig& wanted);

// The config that is built into the running OS. Null when there is none, or it cannot be read.
Config baked_config(const fsops::Root& root);
// Where that is.
std::string baked_config_path();

}  // namespace mcd::plan
