#pragma once

#include <vector>

#include "daemon/sources/local/builds.hpp"

// No plugin of kustomize is run, and so no generator is: a PolicyGenerator, a PolicyGenTemplate, or any other.
namespace mcd::local {

// One whose output may change nodes.
struct Plugin {
  Manifest manifest;
  std::string terms;  // All that bears on that output, but for the manifests that go into it.
};

// Those of the two sides of a comparison.
struct Plugins {
  Plugins(const Repository& old, const Repository& now);
  std::vector<fragments::Unread> differing() const;

  std::vector<Plugin> before;
  std::vector<Plugin> after;
};

// The overlays that use a generator's file, with their edits.
std::string uses_of(const Repository& repository, const std::string& key);

bool is_policy_generator(const rendering::Value& object);
// For nodes or not.
std::vector<Manifest> policy_generators_in(const Repository& repository);
// Whether it holds nothing else.
bool is_generator_of_policies(const fragments::InputFile& file);

}  // namespace mcd::local
