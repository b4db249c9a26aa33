#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rendering/fragment.hpp"

namespace mcd::rendering {

// In the order of the merge, with a base first.
using Selection = std::vector<const Fragment*>;

// The spec that OpenShift's render controller makes of them, but for the cluster's default images. Adds a warning for
// each value that is overridden. A base may hold the others' kernel arguments and extensions already, so those that it
// has are not added again. The time is linear in the input.
Value merge(const Selection& selection, Diagnostics& diagnostics);

// Ignition's own merge of configs, in which each overrides those before it.
Value merge_as_ignition(const std::vector<const Value*>& configs);

// Whether Ignition joins two lists of that name end to end, and not entry by entry.
bool is_appended(std::string_view list);
// Entries of an object's lists that have the same key are one entry.
std::string key_of(std::string_view list, const Value& item);

}  // namespace mcd::rendering
