#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"

namespace mcd::plan {

// Some of a config's paths, with all that is beneath them, as the config spells them.
using Scope = std::set<std::string>;

// What an operator means by `paths`, which may reach the config's through a link. Throws for a path at and beneath
// which the config manages nothing.
Scope scope_of(const fsops::Root& root, const Plan& validation, const std::vector<std::string>& paths);

bool is_in(const Scope& scope, const std::string& path);

}  // namespace mcd::plan
