#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/plan/ownership.hpp"

namespace mcd::plan {

struct UnitLinks {
  std::vector<Entry> entries;  // The enablement links that an update asks for, and the masks that it lifts.
  // Units that are new to the config, and that only the next OS can bring. Staging links those, so no ledger can record
  // what their links were.
  std::set<std::string> left_to_staging;
  std::vector<std::string> stale;  // See stale_links.hpp. Only an update in a cluster looks for them.
  std::set<std::string> consulted_units;
  std::vector<Gap> gaps;
};

// `restored` holds what each path that is given up will become, by physical path.
UnitLinks plan_unit_links(const fsops::Root& root, const PlanRequest& request, const Ownership& owned,
                          const DesiredState& desired, const std::map<std::string, Original>& restored,
                          std::vector<std::string>& warnings);

}  // namespace mcd::plan
