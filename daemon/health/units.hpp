#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/health/probe.hpp"

// What the units say of a trial. Pure.
namespace mcd::health {

// What keeps a trial from being passed, for now.
struct Obstacle {
  enum class Kind {
    watching,  // Nothing is wrong, and it is too soon to say so. It never fails a trial.
    slow,      // Something has yet to come up. While the node boots, that is no failure.
    silent_api,
    failing,
    final,  // Waiting will not mend it.
  };
  Kind kind = Kind::failing;
  std::string summary;
  std::string unit;  // Whose journal may say more.
  std::string output;
  Duration may_pass_in{};  // Zero when that is not known.
};

std::set<std::string> units_of(const lifecycle::Trial& trial, const plan::HealthPolicy& policy);

// `restarts_at_first` is each unit's count when this judge first looked.
std::optional<Obstacle> unit_obstacle(const lifecycle::Trial& trial, const plan::HealthPolicy& policy,
                                      const lifecycle::UnitStates& units,
                                      const std::map<std::string, unsigned>& restarts_at_first);
// The failures that only warn.
std::vector<std::string> unit_warnings(const lifecycle::Trial& trial, const plan::HealthPolicy& policy,
                                       const lifecycle::UnitStates& units);

}  // namespace mcd::health
