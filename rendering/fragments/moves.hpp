#pragma once

#include <vector>

#include "rendering/fragments/ties.hpp"

// MachineConfigs are merged by their names, so an entry that moves to another name may pass one that the inputs lack.
namespace mcd::fragments {

// One for each pool in which any moves.
std::vector<Tie> ties_of_moves(const Inputs& before, const Inputs& after);

}  // namespace mcd::fragments
