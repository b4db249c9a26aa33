#pragma once

#include "rendering/field.hpp"

namespace mcd::rendering {

// From spec 2 to spec 3, as the render controller does it, which also reverses the files and the units. `field` names
// the config. It reports what the controller would refuse, and gives a node the meaning that is safe.
void translate_spec2(Value& config, const Field& field);

}  // namespace mcd::rendering
