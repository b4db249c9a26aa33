#pragma once

#include "rendering/fragments/inputs.hpp"

namespace mcd::fragments {

// Adds what the API server or a controller of every supported release refuses in the objects that generate
// MachineConfigs. A cluster has lived with those that were there `before`.
void check_generators(Inputs& inputs, const Inputs& before = {});

}  // namespace mcd::fragments
