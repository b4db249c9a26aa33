#pragma once

#include <string>
#include <vector>

#include "rendering/fragments/inputs.hpp"

namespace mcd::local {

bool is_folder(const std::string& path);

// What a link that leads nowhere gets.
enum class Dangling { refuse, pass_over };
// What has a name that begins with a dot.
enum class Hidden { pass_over, read };

// Reads the files, and those in the folders and beneath them, each once. "-" is standard input. Throws when one cannot
// be read, or they pass a limit.
std::vector<fragments::InputFile> read_files(const std::vector<std::string>& paths,
                                             Dangling dangling = Dangling::refuse, Hidden hidden = Hidden::pass_over);
// The same, as they are: no program is run on them.
void read_paths(const std::vector<std::string>& paths, fragments::Inputs& inputs);

}  // namespace mcd::local
