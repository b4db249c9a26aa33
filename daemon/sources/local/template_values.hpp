#pragma once

#include <vector>

#include "daemon/sources/local/repository.hpp"

// A template that is not evaluated changes with its values, which may be in any other file: a chart's values, Ansible's
// variables, or a ConfigMap that a policy looks up.
namespace mcd::local {

// Each value that a template for nodes may read, going by the names in its placeholders.
std::vector<fragments::Unread> find_template_values(const Repository& repository);

}  // namespace mcd::local
