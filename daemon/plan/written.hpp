#pragma once

#include <map>
#include <string>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::plan {

// What the agent wrote outside any update, such as the cluster's certificates: for each path, the digests of its last
// contents. It may overwrite or delete those with no copy, and nothing else.
using Written = std::map<std::string, std::vector<std::string>>;

// A record that cannot be read counts as empty, which only makes the agent keep more.
Written load_written(const fsops::Root& root);
std::string encode(const Written& written);

// Whether `path` is a file that holds what the agent wrote there.
bool is_as_written(const fsops::Root& root, const Written& written, const std::string& path);

}  // namespace mcd::plan
