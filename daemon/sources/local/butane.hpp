#pragma once

#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

namespace mcd::local {

// The files and folders that a Butane source includes. It is empty for any other file.
std::vector<std::string> paths_included_by_butane(const Repository& repository, const std::string& key);
// All that it takes from those, to tell whether any of it has changed.
std::string included_by_butane(const Repository& repository, const std::string& key);

// The nearest files that have a MachineConfig of its name, if `key` is a Butane source.
std::vector<std::string> outputs_of_butane(const Repository& repository, const std::string& key);

// Replaces each Butane source for OpenShift among `files`, whose first ones are those of `keys`, with its output. A
// source that has its output among `keys` or `others` stays, and is only checked against that if `butane` is on the
// PATH.
void add_built_butane(const Repository& repository, const std::vector<std::string>& keys,
                      const std::set<std::string>& others, std::vector<fragments::InputFile>& files,
                      fragments::Inputs& notes);

}  // namespace mcd::local
