#pragma once

#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

namespace mcd::local {

// All that a Butane source takes from other files, to tell whether any of it has changed. Empty for any other file.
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
