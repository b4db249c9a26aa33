#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rendering/fragments/inputs.hpp"

// One cluster may get several overlays and folders, and each is judged alone. A tie is a way in which an object of one
// decides what the objects of another do.
namespace mcd::fragments {

struct Tie {
  std::string word;                                // That a file at its other end has.
  std::function<bool(const Value&)> is_other_end;  // For any value in that file.
  std::string cause;
  std::string content;
  std::string pool;  // If it is a pool's.
  // There may be no other end; or one is to be expected, and the inputs lack it; or it is a MachineConfig that
  // OpenShift makes itself, which no input has.
  enum class End { optional, missing, openshifts } end = End::optional;
};

// Those that only one side has.
std::vector<Tie> changed_ties(const Inputs& before, const Inputs& after);

}  // namespace mcd::fragments
