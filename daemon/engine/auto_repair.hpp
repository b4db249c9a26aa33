#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "daemon/drift/monitor.hpp"
#include "daemon/engine/timers.hpp"
#include "daemon/engine/updater.hpp"

namespace mcd::engine {

// Carries out the drift policy's `repair` rule. It only rewrites files: it restarts nothing and never reboots.
class AutoRepair {
 public:
  static constexpr std::size_t max_repairs = 3;
  static constexpr std::chrono::minutes window{10};

  explicit AutoRepair(host::Events& events) : events_(events) {}

  // Returns whether there is something to repair. A finding on a path that has used up its repairs becomes one that
  // degrades.
  bool select(drift::Findings& findings, Clock::time_point now);
  // The last selection left a path unrepaired for now.
  bool is_holding_back() const { return holding_back_; }
  // A failure counts as a repair, and shows in the finding once those are used up.
  void run(const host::Parts& node, Updater& updater, const plan::Target& current, Clock::time_point now);

 private:
  host::Events& events_;
  std::map<std::string, std::deque<Clock::time_point>> repairs_;
  std::set<std::string> selected_;
  std::string causes_;  // Who changed the first few of those, and when.
  std::string last_error_;
  bool holding_back_ = false;
};

}  // namespace mcd::engine
