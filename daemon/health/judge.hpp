#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "daemon/health/probe.hpp"
#include "daemon/health/units.hpp"
#include "daemon/lifecycle/trial.hpp"

namespace mcd::health {

// What one look at the node found.
struct Look {
  std::optional<lifecycle::Verdict> verdict;
  bool saw_ready = false;  // The Node is Ready, and the trial's record does not say so yet.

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
    std::map<std::string, unsigned> restarts_at_first;
    std::set<std::string> wanted;
    lifecycle::UnitStates units;
    Testimony testimony;
    std::optional<Clock::time_point> last_census;  // When it last asked about every unit.
  };
  struct Facts;

  void ask_units(const Facts& facts, const std::set<std::string>& units);
  void take_census(const Facts& facts);
  std::optional<Obstacle> find_obstacle(Facts& facts);
  std::optional<Obstacle> unit_obstacle(const Facts& facts) const;
  std::optional<Obstacle> node_obstacle(Facts& facts);
  lifecycle::Verdict failed(const Facts& facts, const Obstacle& obstacle, Duration waited);

  host::Services& services_;
  Probe& probe_;
  std::optional<Watch> watch_;
};

Duration timeout_of(const plan::HealthPolicy& policy, const plan::TrialTerms& terms);

}  // namespace mcd::health
