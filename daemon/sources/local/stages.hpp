#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/sources/local/builds.hpp"
#include "daemon/sources/local/named_files.hpp"

namespace mcd::local {

struct StageName {
  // A template is a part of a policy, such as a ConfigurationPolicy. A turn is a policy's place in an upgrade.
  enum class Kind { policy, set, upgrade, policy_template, turn } kind = Kind::policy;
  std::string name;
  std::string space;  // Empty if any will do.
};

// Anything on an ACM hub that can wait, or be waited for.
struct Stage {
  const Manifest* manifest = nullptr;
  StageName name;
  std::string terms;  // With the files, all that bears on whether it is compliant.
  std::set<std::string> files;
  std::vector<StageName> awaited;
  bool is_for_nodes = false;
  bool is_enforced = false;
};

// Of a policy, a set, an upgrade or a generator. `places` decides which clusters get it.
std::vector<Stage> stages_of(const Manifest& manifest, const std::string& places, const Repository& repository,
                             const NamedFiles& files);

}  // namespace mcd::local
