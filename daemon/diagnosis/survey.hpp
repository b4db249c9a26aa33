#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "daemon/diagnosis/problem.hpp"
#include "daemon/state/machine.hpp"
#include "daemon/state/plan.hpp"

namespace mcd::diagnosis {

// All that a node says of itself. What could not be read is unset, and is among the problems.
struct Survey {
  bool has_daemon = false;
  bool is_busy = false;  // Another agent is changing the node, so nothing was validated.
  std::optional<state::Target> current;
  std::optional<state::HistoryEntry> previous;
  std::vector<state::HistoryEntry> history;
  std::optional<state::Ledger> ledger;  // Without the password hash.
  std::optional<state::Result> result;
  std::int64_t result_time = 0;
  std::optional<fsops::Transaction::Phase> transaction;
  std::optional<state::Owed> owed;
  std::vector<os::Deployment> deployments;
  std::optional<state::Plan> validation;
  std::vector<state::Config> configs;  // Every one that was read.
  Problems problems;

  bool is_healthy() const;
};

struct SurveyOptions {
  state::Config config;  // To validate against, in place of the current one.
  std::chrono::seconds patience;
  bool thorough = false;  // Also the history's entries, backups, mounts, certificates and the last finalization.
};

// Writes nothing, asks no server, and throws for no state of the node.
Survey survey_node(const state::Machine& machine, const SurveyOptions& options);

}  // namespace mcd::diagnosis
