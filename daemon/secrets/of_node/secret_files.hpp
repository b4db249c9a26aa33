#pragma once

#include "daemon/plan/entry.hpp"

// Which files are secret. When in doubt, one is.
namespace mcd::secrets {

bool is_secret_by_name_or_content(const plan::Entry& entry);
// Also by its mode.
bool is_secret_by_itself(const plan::Entry& entry);
// Also when the config closes a directory above it.
bool is_secret_in(const rendering::MachineConfig& config, const plan::Entry& entry);

}  // namespace mcd::secrets
