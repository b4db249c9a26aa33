#pragma once

#include <map>
#include <string>
#include <vector>

#include "rendering/merge.hpp"

namespace mcd::fragments {

// What one MachineConfig says of a path, a unit or a field.
struct Statement {
  // In a merge, a later setting overrides an earlier one, and items add up. A summary repeats other statements.
  enum class Kind { setting, item, summary };
  rendering::Place place;
  std::string value;
  Kind kind = Kind::setting;
};

// By their subject, as `diff` names it, and in the order of the merge.
using Statements = std::map<std::string, std::vector<Statement>>;

Statements statements_of(const rendering::Selection& selection);

}  // namespace mcd::fragments
