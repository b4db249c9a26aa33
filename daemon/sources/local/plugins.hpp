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

std::vector<Plugin> find_plugins(const Repository& repository);
std::vector<fragments::Unread> unread_of(const std::vector<Plugin>& generators);
// Whether it holds nothing else.
bool is_generator_of_policies(const fragments::InputFile& file);

}  // namespace mcd::local
