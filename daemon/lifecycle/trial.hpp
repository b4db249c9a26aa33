#pragma once

#include <functional>
#include <set>
#include <string>

#include "daemon/lifecycle/state.hpp"
#include "daemon/plan/plan.hpp"
#include "systemd/unit_state.hpp"

// The records with which a trial begins and ends. All of it is pure. daemon/health reaches the verdict.
namespace mcd::lifecycle {

using UnitStates = std::map<std::string, systemd::UnitState>;

// A trial needs a reload, a restart, a reboot or a new check, and another config to go back to.
bool needs_trial(const CommitRecords& records, const State& state, const plan::Plan& plan);
// Adds it to the records of a commit. `look` says how units fare before that: the config's, its quadlets included,
// those that the update restarts or reloads, and the services, sockets and mounts among those that the boot `wants`.
void begin_trial(CommitRecords& records, const State& state, const plan::Plan& plan, const Boot& boot,
                 std::set<std::string> wants, const std::function<UnitStates(const std::set<std::string>&)>& look);

CommitRecords after_going_back(const Trial& failed, const plan::Plan& way_back, const Boot& boot);
Rejection rejection_of(const Trial& failed, const std::string& consequence);

// How a trial ended.
struct Verdict {
  bool is_healthy = true;
  std::string summary;                 // The check that failed; of a healthy node, what only warns.
  std::string details;                 // What follows that in a full reason, such as the end of a journal.
  std::set<std::string> doubted_jobs;  // With any, the node gets one more boot before it is blamed.
  std::string symptom;                 // What failed: a unit's name, "node" or "check".
  bool has_recovered = false;          // The old config is healthy, and first had the update's symptom for a while.
};

// What the verdict on the old config makes of the update's rejection. Nothing, if that stays as it is.
std::optional<Rejection> after_old_verdict(Rejection rejection, const Trial& old_trial, const Verdict& verdict);

}  // namespace mcd::lifecycle
