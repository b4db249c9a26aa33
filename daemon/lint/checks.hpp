#pragma once

#include "daemon/lint/merged.hpp"

// The checks of a merged spec. `config` is what a node reads of it.
namespace mcd::lint {

// What any node refuses although it can read it: extensions, kernel arguments, and the agent's own paths.
void add_node_errors(const rendering::Value& spec, const rendering::MachineConfig& config,
                     rendering::Diagnostics& problems);

// What is accepted, and does not do what its author meant.
void add_warnings(const rendering::Value& spec, const rendering::MachineConfig& config, Root root,
                  rendering::Diagnostics& problems);

struct FileFacts {
  std::string name;
  std::int64_t mode = 0;
  std::string_view content;
};
std::vector<std::pair<rendering::Rule, const char*>> faults_of_file(const std::string& path, const FileFacts& file);

// Null when the node could not read that file's entry.
const std::string* content_of(const rendering::MachineConfig& config, const std::string& path);

}  // namespace mcd::lint
