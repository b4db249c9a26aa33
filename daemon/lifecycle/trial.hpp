#pragma once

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
// Those of the config, its quadlets included, and those that the update restarts or reloads.
std::set<std::string> units_named_by(const plan::Plan& plan);
// Adds it to the records of a commit. `units` is how those and the boot's own fare before that.
void begin_trial(CommitRecords& records, const State& state, const plan::Plan& plan, const Boot& boot,
                 const UnitStates& units);

CommitRecords after_going_back(const Trial& failed, const plan::Plan& way_back, const Boot& boot);
Rejection rejection_of(const Trial& failed, const std::string& consequence);

// How a trial ended.
struct Verdict {
  bool is_healthy = true;
  std::string summary;                 // The check that failed; of a healthy node, what only warns.
  std::string details;                 // What follows that in a full reason, such as the end of a journal.
  std::set<std::string> doubted_jobs;  // With any, the node gets one more boot before it is blamed.
};

}  // namespace mcd::lifecycle
