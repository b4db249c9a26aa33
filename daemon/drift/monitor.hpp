#pragma once

#include "daemon/drift/watch.hpp"
#include "daemon/host/events.hpp"
#include "daemon/lifecycle/facts.hpp"
#include "daemon/metrics/metrics.hpp"

namespace mcd::drift {

inline bool is_of_the_os(const plan::Finding& finding) { return finding.path.empty(); }

// Says what drift means for the node, and shows it in the log, the trail, events and metrics.
class Monitor {
 public:
  // The parts must outlive it. `strict` makes every difference degrade the node.
  Monitor(const host::Parts& node, Watch& watch, host::Events& events, metrics::Metrics& metrics, bool strict)
      : node_(node), watch_(watch), events_(events), metrics_(metrics), strict_(strict) {}

  Watch& watch() const { return watch_; }
  Findings check(const plan::Target& current, plan::Check scope);
  // Says that no check comes until that update's commit and actions are over.
  void pause_for(const plan::Target& target);
  void publish(const plan::Target& current, const Findings& findings);

  bool degrades(const plan::Finding& finding) const;
  // Why they degrade the node, if any does.
  std::optional<lifecycle::Blocked> refusal(const plan::Target& current, Findings findings) const;
  // The same before an update, which is not held up by drift that it makes moot.
  std::optional<lifecycle::Blocked> refusal_before(const plan::Plan& update, const plan::Target& current,
                                                   plan::Check scope) const;

 private:
  host::Parts node_;
  Watch& watch_;
  host::Events& events_;
  metrics::Metrics& metrics_;
  bool strict_;
  std::set<std::string> published_;
  std::set<std::string> drifted_paths_;  // Since the node last had no drift.
  enum class State { unused, started, paused };
  State state_ = State::unused;
};

}  // namespace mcd::drift
