#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "daemon/cluster/events.hpp"
#include "daemon/cluster/metrics.hpp"
#include "daemon/cluster/path_watch.hpp"
#include "daemon/state/validation.hpp"

namespace mcd::cluster {

using Findings = std::vector<state::Finding>;

// Validates the node, tells when that is worth doing again, and shows what it found in events and metrics.
class DriftMonitor {
 public:
  DriftMonitor(const state::Machine& machine, Events& events, Metrics& metrics, bool strict);

  // Any later change to what it looked at makes `has_news` true.
  Findings check(const state::Target& current, state::Check scope, const state::Config& next = nullptr);
  bool degrades(const state::Finding& finding) const;
  void publish(const state::Target& current, const Findings& findings);

  // A managed path has changed, or one of the files that say what the node is at.
  bool has_news() const { return watch_.changed(); }
  bool force_file_changed() const { return watch_.changed(force_file_); }
  // Lets an edit finish, and longer during a storm of them.
  void let_settle();
  void forget_news();

 private:
  std::set<std::string> paths_to_watch(const state::DesiredState& desired, const state::DriftPolicy& policy) const;

  const state::Machine& machine_;
  Events& events_;
  Metrics& metrics_;
  bool strict_;
  PathWatch watch_;
  std::string force_file_;
  std::set<std::string> published_;
  bool started_ = false;
  std::chrono::steady_clock::time_point burst_start_;
  int burst_size_ = 0;
};

// Upstream's opening words, every path with what differs as far as `limit` bytes allow, and the next step.
std::string drift_reason(const state::Target& current, const Findings& findings, std::size_t limit);

}  // namespace mcd::cluster
