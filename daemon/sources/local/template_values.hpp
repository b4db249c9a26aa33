#pragma once

#include <vector>

#include "daemon/sources/local/sides.hpp"
#include "daemon/sources/local/targets.hpp"

// A template that is not evaluated changes with its values, which may be in any other file: a chart's values, Ansible's
// variables, or an object that a policy looks up.
namespace mcd::local {

// Those that differ, and that a template for nodes may read.
std::vector<fragments::Unread> changed_template_values(Sides& sides, const Targets& targets);

}  // namespace mcd::local
