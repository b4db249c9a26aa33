#pragma once

#include <string>
#include <vector>

#include "daemon/cli/commands.hpp"
#include "daemon/plan/target.hpp"
#include "rendering/disruption.hpp"
#include "rendering/fragments/inputs.hpp"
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
  std::vector<rendering::Change> generated;  // By objects such as a KubeletConfig.
  std::string cluster;
  std::string pool;
};

struct Comparisons {
  std::vector<Comparison> pools;
  std::vector<fragments::Unread> unread;  // What differs too, and was not evaluated.
};

// Two whole configs, a config and what --with adds, or two repositories. Logs their warnings.
Comparisons read_comparisons(const Common& common, const DiffOptions& options);

}  // namespace mcd::cli
