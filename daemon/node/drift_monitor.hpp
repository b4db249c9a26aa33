#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/metrics/metrics.hpp"
#include "daemon/node/attribution.hpp"
#include "daemon/node/debounce.hpp"
#include "daemon/node/events.hpp"
#include "daemon/node/path_watch.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/update/machine.hpp"

namespace mcd::node {

using Findings = std::vector<plan::Finding>;

inline bool is_of_the_os(const plan::Finding& finding) { return finding.path.empty(); }

// Validates the node, tells when that is worth doing again, and shows what it found in events and metrics.
class DriftMonitor {
 public:
  DriftMonitor(const update::Machine& machine, Events& events, metrics::Metrics& metrics, bool strict,
               Attribution::Keep keep);

  // Any later change to what it looked at makes `has_changed` true.
  Findings check(const plan::Target& current, plan::Check scope);
  // Says that no check comes until that update's commit and actions are over.
  void pause_for(const plan::Target& target);
  void publish(const plan::Target& current, const Findings& findings);
  bool degrades(const plan::Finding& finding) const;
  // Why they degrade the node; empty when none does.
  std::string refusal(const plan::Target& current, Findings findings) const;
  // The same before an update, which is not held up by drift that it makes moot.
  std::string refusal_before(const plan::Plan& update, const plan::Target& current, plan::Check scope) const;

  // A managed path has changed, or one of the files that say what the node is at, and it is time to look.
  bool has_changed();
  void forget_news();
  // A refusal that keeps changing makes the looks come further apart.
  void pace(const std::string& refusal) { debounce_.found(refusal, Debounce::Clock::now()); }

 private:
  // What a look saw, in a form that is only compared.
  using Sight = std::vector<std::string>;

  std::set<std::string> records() const;
  bool watch(const plan::Plan& validation);
  Sight sight_of(const Findings& findings) const;
  void schedule_sweep();
  bool sweep_finds_news();

  const update::Machine& machine_;
  Events& events_;
  metrics::Metrics& metrics_;
  bool strict_;
  PathWatch watch_;
  Attribution attribution_;
  std::set<std::string> published_;
  std::set<std::string> drifted_paths_;  // Since the node last had no drift.
  enum class State { unused, started, paused };
  State state_ = State::unused;
  Debounce debounce_;
  std::optional<loop::Source> timer_;
  bool is_time_to_look_ = false;
  std::optional<plan::Target> checked_;
  Sight sight_;
  loop::Source sweep_timer_;
  bool is_sweep_due_ = false;
};

}  // namespace mcd::node
