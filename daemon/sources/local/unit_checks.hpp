#pragma once

#include "rendering/fragments/inputs.hpp"

namespace mcd::local {

// Has this machine's systemd-analyze load each pool's units, and adds what it says. Adds a note if there is none.
// A unit that is the same in `before` is passed over.
void verify_units(fragments::Inputs& inputs, const fragments::Inputs& before = {});

}  // namespace mcd::local
