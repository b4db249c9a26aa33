#pragma once

#include <string_view>

namespace mcd::rendering {

// Whether a change to registries.conf could make a running pod's image resolve differently. Only additions that serve
// pulls by digest cannot. Text that does not parse needs a drain.
bool registries_change_needs_drain(std::string_view before, std::string_view after);

}  // namespace mcd::rendering
