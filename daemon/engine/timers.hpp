#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "daemon/lifecycle/decision.hpp"

// How long the daemon waits, and how soon it tries again. The time is passed in.
namespace mcd::engine {

using Clock = std::chrono::steady_clock;

// What becomes of a wait that lasts too long. It goes on all the same.
struct Overdue {
  Clock::duration after;
  std::string event;  // Empty for none.
  std::string reason;
  std::string opening;  // For the log, as the wait begins.
};
// Nothing for a wait that never degrades the node.
std::optional<Overdue> overdue(lifecycle::decision::Wait::For what, const std::string& node_name);

// Measures one wait. Time in which the control plane is out of reach does not count, as no answer could have come.
class Stopwatch {
 public:
  // Starts again for another wait. Returns how long this one has lasted.
  Clock::duration run(lifecycle::decision::Wait::For what, bool is_counting, Clock::time_point now);
  bool measures(lifecycle::decision::Wait::For what) const { return what_ == what; }
  void reset() { what_.reset(); }

 private:
  std::optional<lifecycle::decision::Wait::For> what_;
  Clock::duration total_{};
  std::optional<Clock::time_point> counting_since_;
};

class RetryTimer {
 public:
  // Each try at an update that was rolled back restarts services, so those come further apart.
  void failed(bool changed_the_node, Clock::time_point now, Clock::duration (*jitter)(Clock::duration));
  void reset() { *this = {}; }

  Clock::time_point due() const { return due_; }
  // The last try's own changes to the disk, and what services make of them, are no reason to try again at once.
  bool ignores_disk() const { return ignores_disk_; }

 private:
  Clock::duration delay_ = std::chrono::seconds(1);
  Clock::time_point due_;
  bool ignores_disk_ = false;
};

// The pool is read, and never watched: its status changes with each of its nodes, so a watch on every drifted node
// would cost the square of the pool's size. The reads come further apart the longer a node needs them.
class PoolTimer {
 public:
  void was_read(Clock::time_point now);
  void reset() { first_read_.reset(); }
  Clock::time_point due() const { return due_; }

 private:
  std::optional<Clock::time_point> first_read_;
  Clock::time_point due_;
};

}  // namespace mcd::engine
