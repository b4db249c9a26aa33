#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "daemon/health/probe.hpp"
#include "daemon/health/units.hpp"
#include "daemon/lifecycle/trial.hpp"

namespace mcd::health {

// What one look at the node found.
struct Look {
  std::optional<lifecycle::Verdict> verdict;
  std::optional<lifecycle::Trial> learned;  // The trial with what its record does not say yet.

  // With no verdict.
  std::string waiting_for;  // Empty while nothing is wrong.
  Duration look_again_in{};
};

// Watches a node on trial until there is a verdict, and writes nothing. All its time is monotonic, and it counts only
// what it has seen, so a judge that starts again is lenient and never hasty.
class Judge {
 public:
  using Clock = std::chrono::steady_clock;

  Judge(host::Services& services, Probe& probe) : services_(services), probe_(probe) {}

  // `is_ready` says that the caller knows the Node to be Ready from this boot.
  Look look(const lifecycle::Trial& trial, Clock::time_point now, bool is_ready = false);

 private:
  // Of one trial in one boot.
  struct Watch {
    lifecycle::Trial trial;
    Clock::time_point first_look;
    Clock::time_point last_look;
    Duration* running = nullptr;  // The counter below that gains the time since the last look, if any.
    Duration unhealthy{};
    Duration silent{};
    Duration unsure_of_peers{};
    std::optional<Clock::time_point> alike_since;  // When the old config first had the update's symptom.
    bool was_as_sick = false;
    bool is_held = false;
    std::optional<Clock::time_point> node_read_at;
    Pasts pasts;
    std::set<std::string> stopped;  // As of the last census.
    std::set<std::string> wanted;
    std::optional<bool> has_cycle;  // Asked only once a unit is missed.
    Clock::time_point booted_at;
    lifecycle::UnitStates units;
    Testimony testimony;
    std::optional<Clock::time_point> last_census;  // When it last asked about every unit.
  };
  struct Facts;

  bool has_boot_ended() const;
  void ask_units(Facts& facts, const std::set<std::string>& units);
  void take_census(Facts& facts);
  std::optional<Obstacle> find_obstacle(Facts& facts);
  std::optional<Obstacle> unit_obstacle(const Facts& facts) const;
  std::optional<Obstacle> node_obstacle(Facts& facts);
  const NodeReport& read_node(Facts& facts);
  void compare_symptom(const Facts& facts, const Obstacle& obstacle, bool is_excused);
  bool is_held(Facts& facts, bool must_be_sure);
  std::optional<std::string> reason_to_spare_quorum(Facts& facts);
  lifecycle::Verdict failed(const Facts& facts, const Obstacle& obstacle, Duration waited);

  host::Services& services_;
  Probe& probe_;
  std::optional<Watch> watch_;
};

Duration timeout_of(const plan::HealthPolicy& policy, const plan::TrialTerms& terms);

}  // namespace mcd::health
