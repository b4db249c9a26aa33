#pragma once

#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

// Runs kustomize and Butane, and gives each object that they make the file and the lines of its source.
namespace mcd::local {

struct Build {
  std::string failure;      // Empty if the overlay was built.
  bool is_partial = false;  // It lacks the objects of a Helm chart, or of a remote resource that cannot be fetched.
};
// What a resource that does not exist gets.
enum class Missing { refuse, leave_out };
Build add_built_overlay(const Repository& repository, const std::string& key, Missing missing,
                        std::vector<fragments::InputFile>& files);

// All that a Butane source takes from other files, to tell whether any of it has changed. Empty for any other file.
std::string included_by_butane(const Repository& repository, const std::string& key);

// Whether `key` is a Butane source, and a MachineConfig of its name is among those files.
bool has_output_among(const Repository& repository, const std::string& key, const std::set<std::string>& others);

// Replaces each Butane source for OpenShift among `files`, whose first ones are those of `keys`, with its output. A
// source that has its output among `keys` or `others` stays, and is only checked against that if `butane` is on the
// PATH.
void add_built_butane(const Repository& repository, const std::vector<std::string>& keys,
                      const std::set<std::string>& others, std::vector<fragments::InputFile>& files,
                      rendering::Diagnostics& problems);

}  // namespace mcd::local
