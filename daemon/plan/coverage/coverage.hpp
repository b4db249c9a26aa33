#pragma once

#include <cstddef>
#include <vector>

#include "daemon/plan/coverage/scope.hpp"
#include "daemon/plan/plan.hpp"

// How much of a config a validation covered.
namespace mcd::plan {

// A validation, and its gaps.
struct Examination {
  Plan plan;
  std::vector<Gap> gaps;
};

// Adds the validation's own gaps, and those that the config and the drift policy leave on any node.
Examination examination_of(Plan validation, std::vector<Gap> gaps = {});

// Drops the fields and the other paths, with their findings and gaps. An unfinished transaction concerns every path,
// and stays.
void narrow_to(const Scope& scope, Examination& examination);

// Numbers of paths.
struct Coverage {
  std::size_t whole = 0;
  std::size_t partly = 0;
  std::size_t none = 0;
};

Coverage coverage_of(const Examination& examination);

}  // namespace mcd::plan
