#pragma once

#include <cstdint>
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
  std::string symptom;     // As in a verdict, where that is not the unit.
};

inline const std::string kubelet_unit = "kubelet.service";

std::set<std::string> units_of(const lifecycle::Trial& trial, const plan::HealthPolicy& policy);

// What one judge has seen of a unit over its looks.
struct Past {
  unsigned restarts_at_first = 0;
  std::set<std::uint64_t> exits;  // When its program exited.
};
using Pasts = std::map<std::string, Past>;

void remember(Pasts& pasts, const std::string& name, const systemd::UnitState& unit);

// All that bears on a unit besides its state.
struct Sighting {
  const lifecycle::Trial& trial;
  const plan::HealthPolicy& policy;
  bool is_booting;
  const std::set<std::string>& wanted;   // By this boot. Empty for a trial with no reboot.
  const Pasts& pasts;                    // Of every unit that is asked about.
  const std::set<std::string>& stopped;  // They have failed, but only as someone stopped them.
  bool has_cycle;                        // In the order of the boot's units.
  Duration since_boot;                   // Since its end, as far as this judge has seen.
};

struct Testimony {
  std::optional<Obstacle> worst;
  std::set<std::string> unsettled;    // Each of these is an obstacle.
  std::set<std::string> failed_jobs;  // Those of them that may work in another boot.
  // The failed units among the unsettled and their requirements. Only the journal tells whether someone stopped them.
  std::set<std::string> maybe_stopped;
  std::vector<std::string> warnings;
};

Testimony testimony_of(const lifecycle::UnitStates& units, const Sighting& sighting);
// In the form of a summary's continuation. May be empty.
std::string evidence_against(const lifecycle::Trial& trial, const std::string& unit);

}  // namespace mcd::health
