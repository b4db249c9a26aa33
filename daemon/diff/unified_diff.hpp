#pragma once

#include <string>
#include <string_view>

namespace mcd::diff {

// Whether a text is within the limits that bound the time and memory of a diff.
bool fits_a_diff(std::string_view text);

// The hunks of a unified diff, with three lines of context and no file header. Always correct, and the shortest
// unless many hundreds of lines have moved. Time and memory are linear in the texts' sizes.
std::string unified_hunks(std::string_view before, std::string_view after);

}  // namespace mcd::diff
