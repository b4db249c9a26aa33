#pragma once

#include <string>
#include <vector>

#include "rendering/fragments/inputs.hpp"

namespace mcd::fragments {

// A hub's policies go to the clusters of their placements, and its other objects stay with it. So objects that lie side
// by side may never meet. An audience is the clusters that get the same of them.
struct Audience {
  std::string name;  // Of its first policy. Empty for the hub's own objects.
  std::vector<InputFile> before;
  std::vector<InputFile> after;
};

// Policies are together only if the bindings among the files give them the same placements, on both sides. The first
// audience is the hub's own, and has the policies too if they are all that there is and are together.
std::vector<Audience> audiences_in(std::vector<InputFile> before, std::vector<InputFile> after);

// Whether it helps to tell a policy's audience.
bool is_binding_or_set(const Value& object);

}  // namespace mcd::fragments
