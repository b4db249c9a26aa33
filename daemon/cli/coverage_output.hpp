#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/plan/coverage/gap.hpp"

namespace mcd::cli {

// Grouped by reason. `verb` is "checked" or "applied".
void print_gaps(const std::vector<plan::Gap>& gaps, std::string_view verb = "checked");
// For the end of a headline: ", except for 2 parts that are not applied", or nothing if every gap is routine.
std::string exceptions_among(const std::vector<plan::Gap>& gaps, std::string_view verb);

}  // namespace mcd::cli
