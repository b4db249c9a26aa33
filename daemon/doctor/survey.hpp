#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "daemon/doctor/problem.hpp"
#include "daemon/host/machine.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/store/history.hpp"

namespace mcd::doctor {

// All that a node says of itself. What could not be read is unset, and is among the problems.
struct Survey {
  bool has_daemon = false;
  bool is_busy = false;  // Another agent is changing the node, so nothing was validated.
  std::optional<plan::Target> current;
  std::optional<store::HistoryEntry> previous;
  std::vector<store::HistoryEntry> history;
  std::optional<plan::Ledger> ledger;  // Without the password hash.
  std::optional<lifecycle::Result> result;
  std::int64_t result_time = 0;
  std::optional<fsops::Transaction::Phase> transaction;
  std::optional<lifecycle::PendingUpdate> pending;
  std::optional<lifecycle::Rejection> rejected;
  std::optional<lifecycle::Trial> trial;
  std::vector<os::Deployment> deployments;
  std::optional<plan::Plan> validation;
  std::vector<plan::Gap> gaps;        // Of the validation.
  std::vector<plan::Config> configs;  // Every one that was read.
  Problems problems;

  bool is_healthy() const;
};

struct SurveyOptions {
  plan::Config config;  // To validate against, in place of the current one.
  std::chrono::seconds patience;
  bool thorough = false;  // Also the history's entries, backups, mounts, certificates and the last finalization.
};

// Writes nothing, asks no server, and throws for no state of the node.
Survey survey_node(const host::Machine& machine, const SurveyOptions& options);

}  // namespace mcd::doctor
