#pragma once

#include <string>

#include "daemon/state/records.hpp"
#include "fsops/root.hpp"

namespace mcd::state {

// What a path goes back to when no config owns it any more.
struct Original {
  std::string source;  // A physical path; empty when the path is to be deleted.
  bool from_os = false;
  bool drops_backup = false;  // An inherited backup is there, and is not to be trusted.
};

Original find_original(const fsops::Root& root, const std::string& path, const Ledger::Claim& claim);

}  // namespace mcd::state
