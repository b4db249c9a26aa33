#pragma once

#include <string>
#include <vector>

#include "rendering/fragments/inputs.hpp"

namespace mcd::local {

bool is_folder(const std::string& path);

// Reads the files, and those in the folders and beneath them, each once. "-" is standard input. Throws when one cannot
// be read, or they pass a limit.
void read_paths(const std::vector<std::string>& paths, fragments::Inputs& inputs);

}  // namespace mcd::local
