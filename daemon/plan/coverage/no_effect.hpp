#pragma once

#include "daemon/plan/plan.hpp"

namespace mcd::plan {

// A warning for each entry that the plan adds or changes, and that on this root will not do what it seems to.
void warn_of_entries_without_effect(const fsops::Root& root, Plan& plan);

}  // namespace mcd::plan
