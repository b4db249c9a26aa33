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
using rendering::LabelRequirement;
using rendering::Labels;
using rendering::Rule;
using rendering::Selector;
using rendering::Value;

struct InputFile {
  std::string name;
  std::string bytes;
  bool is_named = false;  // On the command line, and not found in a folder.
  Value built;            // In place of `bytes`: an object that kustomize or Butane has made of this file.
  std::string included;   // What a Butane source takes from other files.
  // The folder or the wrapper that brings an object, if the cluster may get the other inputs without that one.
  // One that lies within another begins with it.
  std::string carrier;
};

// A MachineConfigPool that has a machineConfigSelector.
struct Pool {
  std::string name;
  Selector selector;
  std::string file;
  std::uint32_t line = 0;
};

// An object of which a controller makes MachineConfigs.
struct Generator {
  Value object;
  Selector selector;  // Of pools.
  std::string file;
  std::uint32_t line = 0;
  std::string carrier;
};

// Something that may change nodes, and that cannot be evaluated. Two sides can still be seen to agree on it.
struct Unread {
  std::string file;
  std::uint32_t line = 0;
  std::string cause;
  std::string content;
  std::string owner;  // If set, this is a setting of that object, and counts only where both sides have the object.
  // What changes no node: to add this, or to change the setting to this; or to remove it.
  enum class Inert { never, to_add, to_remove } inert = Inert::never;
};

// Those that only one side has, or that differ.
std::vector<Unread> differing(const std::vector<Unread>& before, const std::vector<Unread>& after);
// Without those that would read the same as an earlier one.
std::vector<Unread> each_once(std::vector<Unread> unread);

// The side of a Butane source that has its output among the inputs.
struct ButanePair {
  std::string file;
  std::string source;
  std::string output;
};

// What a set of files holds.
struct Inputs {
  rendering::Dialect dialect = rendering::Dialect::cluster;
  rendering::Fetcher* fetcher = nullptr;  // For the configs that they refer to.
  std::deque<Fragment> fragments;
  std::map<const rendering::Origin*, std::string> carriers;  // Of each fragment.
  bool may_hold_templates = false;                           // As a repository does, where they are no mistake.
  std::vector<Pool> pools;
  std::map<std::string, Labels> pool_labels;
  std::vector<Generator> generators;
  std::vector<Unread> unread;
  std::map<std::string, std::string> texts;           // Of each MachineConfig, by its name, if `may_hold_templates`.
  std::map<std::string, std::string> faulty_files;    // Likewise, of all else that is refused, by its file.
  std::map<std::string, ButanePair> butane_pairs;     // By the MachineConfig's name.
  std::optional<rendering::DisruptionPolicy> policy;  // Of a MachineConfiguration.
  std::string policy_file;
  std::string policy_carrier;
  Diagnostics problems;
};

// Adds what Ignition and the render controller say of one MachineConfig, before they merge it.
void check_alone(const Fragment& fragment, Diagnostics& diagnostics);

// Whether a file that is found in a folder is of any interest, by its name.
bool is_input_name(std::string_view name);
bool is_template_name(std::string_view name);

// Whatever is wrong with a file is among the problems. Throws ConfigError only when together they pass a limit.
void read_inputs(const std::vector<InputFile>& files, Inputs& inputs);

// A config that a node has accepted, to merge others over.
void read_base(const rendering::MachineConfig& config, Fragment& base);

}  // namespace mcd::fragments
