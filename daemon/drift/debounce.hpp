#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

namespace mcd::drift {

// When to look at the disk again after a change. A file that is edited without end must cost neither a core nor a
// stream of writes to the cluster, and a single edit must be seen at once.
class Debounce {
 public:
  using Clock = std::chrono::steady_clock;

  // From a change that is noticed at `now`.
  Clock::duration delay(Clock::time_point now);
  // What the look found: a reason, or none. Each one that differs from the last is a write.
  void found(const std::string& reason, Clock::time_point now);

 private:
  Clock::time_point burst_start_;
  int burst_size_ = 0;
  std::string reason_;
  Clock::time_point booked_until_;  // Each write books some time, and only so much may be booked ahead.
};

// When to read events again after some that were all about unmanaged files. A few are read as they come, and a stream
// of them is read in batches, so that a busy node does not keep waking the daemon.
class NoisePacer {
 public:
  using Clock = std::chrono::steady_clock;

  // After a read of so many such events. Unset means as soon as there is another.
  std::optional<std::chrono::milliseconds> pause_after(std::size_t events, Clock::time_point now);
  void reset() { *this = {}; }

 private:
  Clock::time_point window_start_;
  int reads_ = 0;
  std::optional<std::chrono::milliseconds> pause_;
};

}  // namespace mcd::drift
