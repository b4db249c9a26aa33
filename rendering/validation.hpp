#pragma once

#include "rendering/field.hpp"

namespace mcd::rendering {

// Reports what Ignition's validation refuses in a config of spec 3 although a node can read it. The readers in
// ignition.hpp report the rest.
void validate_ignition(const Field& config);

void validate_disks(const Field& storage);
// Its device, format and label, which spec 2 has too.
void validate_filesystem(const Field& filesystem);
void require(const Field& field);

}  // namespace mcd::rendering
