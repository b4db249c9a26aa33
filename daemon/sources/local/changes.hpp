#pragma once

#include <string>
#include <vector>

namespace mcd::local {

// The flags of every command that takes a change to a config.
struct Changes {
  std::vector<std::string> with;
  std::string pool;
  std::string policy;
  bool force = false;
  bool build_in_secrets = false;
};

}  // namespace mcd::local
