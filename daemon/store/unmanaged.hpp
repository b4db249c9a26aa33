#pragma once

#include <string>
#include <string_view>

#include "fsops/root.hpp"

// Changes to single files of the host outside any update, such as the cluster's certificates. Unless the path holds
// what `write_unmanaged` put there, its node first goes to the kept edits. Each can be repeated.
namespace mcd::store {

// Returns whether it wrote. A file that has that content already stays as it is, and counts as the agent's from then
// on.
bool write_unmanaged(const fsops::Root& root, const std::string& path, std::string_view content,
                     const fsops::Metadata& metadata);
// Leaves a directory alone. A missing path is no error.
void remove_unmanaged(const fsops::Root& root, const std::string& path);

}  // namespace mcd::store
