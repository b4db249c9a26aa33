#pragma once

#include <utility>

#include "daemon/sources/local/repository.hpp"

// An Application or a generator in the folder that is compared may name any other part of its checkout.
namespace mcd::local {

// Whether one in this folder does.
bool names_more_of_its_checkout(const Repository& folder);

// A pool's selector or a placement may choose among the objects of other folders. Returns whether one of these differs.
bool selects_otherwise(const Repository& old_folder, const Repository& folder);

// The checkouts of a comparison's two folders, with only what either folder has or uses. If they select otherwise, all
// that is unchanged stays too.
std::pair<Repository, Repository> with_what_they_use(const Repository& old_folder, const Repository& folder);

}  // namespace mcd::local
