#pragma once

#include <string>
#include <vector>

#include "daemon/cli/commands.hpp"
#include "daemon/plan/target.hpp"
#include "rendering/disruption.hpp"
#include "rendering/fragments/sources.hpp"

namespace mcd::cli {

// The two configs that `diff` is asked about.
struct Comparison {
  plan::Config from;
  plan::Config to;
  rendering::DisruptionPolicy policy;
  fragments::Sources sources;
  std::string errors;   // Why `to` could not be rendered. It then says nothing about the change.
  std::string refusal;  // Why a cluster would not go from the one to the other.
  std::vector<std::string> hints;
};

// Two whole configs, a config and what --with adds, or two sets of MachineConfigs. Logs their warnings.
Comparison read_comparison(const Common& common, const DiffOptions& options);

}  // namespace mcd::cli
