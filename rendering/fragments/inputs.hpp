#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "rendering/disruption.hpp"
#include "rendering/fragment.hpp"

namespace mcd::fragments {

using rendering::Diagnostic;
using rendering::Diagnostics;
using rendering::Fragment;
using rendering::Rule;
using rendering::Value;

struct InputFile {
  std::string name;
  std::string bytes;
  bool is_named = false;  // On the command line, and not found in a folder.
};

// A MachineConfigPool that has a machineConfigSelector.
struct Pool {
  struct Term {
    std::string key;
    std::vector<std::string> values;  // With none, the label need only be there.
    bool is_negated = false;
  };
  std::string name;
  std::vector<Term> selector;
};

// What a set of files holds.
struct Inputs {
  rendering::Dialect dialect = rendering::Dialect::cluster;
  rendering::Fetcher* fetcher = nullptr;  // For the configs that they refer to.
  std::deque<Fragment> fragments;
  std::vector<Pool> pools;
  std::optional<rendering::DisruptionPolicy> policy;  // Of a MachineConfiguration.
  std::string policy_file;
  Diagnostics problems;
};

// Adds what Ignition and the render controller say of one MachineConfig, before they merge it.
void check_alone(const Fragment& fragment, Diagnostics& diagnostics);

// Whether a file that is found in a folder is of any interest, by its name.
bool is_input_name(std::string_view name);

// Whatever is wrong with a file is among the problems. Throws ConfigError only when together they pass a limit.
void read_inputs(const std::vector<InputFile>& files, Inputs& inputs);

// A config that a node has accepted, to merge others over.
void read_base(const rendering::MachineConfig& config, Fragment& base);

}  // namespace mcd::fragments
