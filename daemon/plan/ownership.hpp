#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/plan/plan.hpp"
#include "daemon/plan/resolver.hpp"

namespace mcd::plan {

// What the previous config owned, from its entries and from the ledger.
struct Ownership {
  struct Path {
    std::string spelled;  // Names the backup and the stamp.
    Ledger::Claim claim;
    std::optional<Entry> entry;  // What the previous config wanted, where that is known.
  };

  std::map<std::string, Path> paths;  // By physical path.
  std::set<std::string> claimed_units;

  Ownership(Resolver& resolver, const PlanRequest& request, const AccountPlan* accounts = nullptr);
};

}  // namespace mcd::plan
