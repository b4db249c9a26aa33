#pragma once

#include <vector>

#include "daemon/sources/local/builds.hpp"

// A PolicyGenerator or a PolicyGenTemplate is a plugin of kustomize, and no plugin is run.
namespace mcd::local {

// One whose policies may change nodes.
struct PolicyGenerator {
  Manifest manifest;
  std::string terms;  // All that bears on those policies, but for their manifests.
};

std::vector<PolicyGenerator> find_policy_generators(const Repository& repository);
std::vector<fragments::Unread> unread_of(const std::vector<PolicyGenerator>& generators);
// Whether it holds nothing else.
bool is_generator_of_policies(const fragments::InputFile& file);

}  // namespace mcd::local
