#pragma once

#include <vector>

#include "daemon/sources/local/repository.hpp"

// git has no old state of what it ignores. So such a file cannot pass once a tracked one makes use of it.
namespace mcd::local {

// Those that may bear on nodes.
std::vector<fragments::Unread> ignored_in(const Repository& repository);

}  // namespace mcd::local
