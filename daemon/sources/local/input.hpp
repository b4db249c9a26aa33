#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/host/machine.hpp"
#include "daemon/store/history.hpp"
#include "rendering/disruption.hpp"

namespace mcd::fragments {
struct Inputs;
}

namespace mcd::local {

// A file that the command line names, among this process's own files. "-" is standard input.
std::string read_input(const std::string& path);
// How messages name it.
std::string name_of_input(const std::string& path);
// A config that a person gives. These two fetch its remote sources, and log its warnings.
plan::Config parse_given_config(std::string_view bytes, const std::string& source, rendering::ParseOptions parsing);
plan::Config read_config(const std::string& path, const rendering::ParseOptions& parsing);
// For the commands that look at no node. `bytes` are those of the file at `path`.
plan::Config parse_without_fetching(std::string_view bytes, const std::string& path, std::string_view name);
// For a command that only compares a config, and so can take a redacted one.
rendering::ParseOptions for_comparing(std::string_view name);
// Takes all the files that a command line names.
void refuse_input_twice(std::initializer_list<std::vector<std::string>> files);
// --policy; else a MachineConfiguration among the inputs; else the root's policy file; else the defaults.
rendering::DisruptionPolicy read_policy(const std::string& root, const std::string& file,
                                        const fragments::Inputs* inputs = nullptr);
// For an error. `pools` are those that there are.
std::string describe_empty_pool(const std::string& pool, const std::set<std::string>& pools);
// A path on the node, normalised. A relative one starts at the working directory, and must lie within the root.
std::string node_path(const fsops::Root& root, const std::string& operand);
std::vector<std::string> node_paths(const fsops::Root& root, const std::vector<std::string>& operands);

// The root's current config, or the history's copy of it. Throws, with the way out, when there is none.
plan::Target current_target(const host::Machine& machine);
// `config` with the node's layered image, which no config names.
plan::Target on_current_image(const host::Machine& machine, plan::Config config);

}  // namespace mcd::local
