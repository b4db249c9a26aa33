#pragma once

#include <string>

namespace mcd::os::helper {

// Makes a booted system's root this process's root, the only place from which libostree sees it as booted. A writer
// also gets a mount namespace of its own, in which libostree may remount /sysroot and /boot. Call it before any thread
// starts.
void enter(const std::string& root, bool for_writing);

// So that no change lands after the agent has been killed and its successor has looked at the deployments.
void die_with_parent();

// Throws, saying what to do, when this process's libraries would misread or mislabel the booted system that it has
// entered. They are not that system's, whose loader refused this program with `complaint`.
void check_foreign_libraries(const std::string& complaint, bool deploys);

}  // namespace mcd::os::helper
