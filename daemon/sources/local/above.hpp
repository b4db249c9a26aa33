#pragma once

#include <vector>

#include "daemon/sources/local/repository.hpp"

// An Application or a generator in the folder that is compared may name any other part of its checkout.
namespace mcd::local {

// What may change nodes in each such part, and in those that it names in turn.
std::vector<fragments::Unread> named_above(const Repository& repository);

}  // namespace mcd::local
