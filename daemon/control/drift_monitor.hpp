#pragma once

#include <chrono>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "daemon/cluster/events.hpp"
#include "daemon/cluster/metrics.hpp"
#include "daemon/control/path_watch.hpp"
#include "daemon/state/validation.hpp"

namespace mcd::control {

using Findings = std::vector<state::Finding>;

inline constexpr std::size_t max_reason_bytes = 2000;

// Degraded until something changes on the disk or in the annotations; time alone will not help.
class Blocked : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline bool is_of_the_os(const state::Finding& finding) { return finding.path.empty(); }

// Validates the node, tells when that is worth doing again, and shows what it found in events and metrics.
class DriftMonitor {
 public:
  DriftMonitor(const state::Machine& machine, cluster::Events& events, cluster::Metrics& metrics, bool strict);

  // Any later change to what it looked at makes `has_news` true.
  Findings check(const state::Target& current, state::Check scope, const state::Config& next = nullptr);
  void publish(const state::Target& current, const Findings& findings);
  // Publishes them, and throws Blocked when any degrades the node.
  void refuse(const state::Target& current, Findings findings);
  // The same before an update, which is not held up by drift towards exactly what it wants.
  void refuse_before(const state::Plan& update, const state::Target& current, state::Check scope);

  // A managed path has changed, or one of the files that say what the node is at.
  bool has_news() const { return watch_.changed(); }
  bool force_file_appeared() const { return watch_.changed(force_file_) && machine_.root().exists(force_file_); }
  // Lets an edit finish, and longer during a storm of them.
  void let_settle();
  void forget_news();

 private:
  bool degrades(const state::Finding& finding) const;
  std::set<std::string> paths_to_watch(const state::DesiredState& desired, const state::DriftPolicy& policy) const;

  const state::Machine& machine_;
  cluster::Events& events_;
  cluster::Metrics& metrics_;
  bool strict_;
  PathWatch watch_;
  std::string force_file_;
  std::set<std::string> watched_;
  std::set<std::string> published_;
  bool started_ = false;
  std::chrono::steady_clock::time_point burst_start_;
  int burst_size_ = 0;
};

// Why a node that holds a config which the cluster did not ask for is left with it.
std::string local_change_reason(const state::Target& held, const state::Target& desired);

}  // namespace mcd::control
