#pragma once

#include <string>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::runtime {

// What goes before the path of one of the process's own files, such as its image's. It is empty unless the process has
// started again inside another root.
const std::string& own_root();

// Starts this program again with that root as its own, and so with that root's libraries. Returns only by throwing.
[[noreturn]] void restart_inside(const fsops::Root& root, std::vector<std::string> argv);

}  // namespace mcd::runtime
