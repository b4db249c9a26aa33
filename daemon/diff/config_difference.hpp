#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/diff/difference.hpp"
#include "daemon/plan/coverage/coverage.hpp"
#include "rendering/disruption.hpp"

namespace mcd::diff {

// A setting that is no path: an OS field, a unit's state, the password hash, or what only provisioning sets.
struct FieldDifference {
  std::string field;
  std::optional<std::string> before;  // Both are unset when they are withheld.
  std::optional<std::string> after;
  std::vector<std::string> added;  // These two are for a list.
  std::vector<std::string> removed;
};

// What an update from one config to another means for any node.
struct ConfigDifference {
  std::vector<PathDifference> paths;
  std::vector<FieldDifference> fields;
  std::vector<rendering::Action> actions;
  std::string refusal;  // Why no node would take the update; there are no actions then.
  std::vector<std::string> hints;
  std::vector<plan::Gap> gaps;  // Redacted or remote contents that may differ too, and so ask for more actions.

  bool is_empty() const { return paths.empty() && fields.empty() && actions.empty(); }
};

ConfigDifference compare_configs(const plan::Config& from, const plan::Config& to,
                                 const rendering::DisruptionPolicy& policy, Secrets secrets);

}  // namespace mcd::diff
