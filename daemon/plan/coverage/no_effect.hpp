#pragma once

#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"

namespace mcd::plan {

// A warning for each entry that the plan adds or changes, and that on this root will not do what it seems to.
std::vector<std::string> entries_without_effect(const fsops::Root& root, const Plan& plan);

}  // namespace mcd::plan
