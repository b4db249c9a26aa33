#include "daemon/engine/timers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mcd::engine {

using namespace std::chrono_literals;

std::optional<Overdue> overdue(lifecycle::decision::Wait::For what, const std::string& node_name) {
  const auto unanswered = [&](const char* verb, const char* time) {
    return fmt::format("failed to {} node: {} after {}. Please see machine-config-controller logs for more information",
                       verb, node_name, time);
  };
  switch (what) {
    case lifecycle::decision::Wait::For::drain:
      return Overdue{1h, "FailedToDrain", unanswered("drain", "1 hour")};
    case lifecycle::decision::Wait::For::uncordon:
      return Overdue{10min, "FailedToUncordon", unanswered("uncordon", "10 minutes")};
    case lifecycle::decision::Wait::For::reboot:
      return Overdue{30min, "", "the node has not rebooted 30 minutes after systemd accepted the request"};
    case lifecycle::decision::Wait::For::kubelet:
      return Overdue{10min, "",
                     "the kubelet has not reported since the node booted, so the update is not complete; see "
                     "`journalctl -b -u kubelet -u crio`",
                     "waiting for the kubelet to report from this boot"};
    case lifecycle::decision::Wait::For::policy:
      return Overdue{2min, "",
                     "the status of MachineConfiguration \"cluster\" has been behind its spec for 2 minutes, so the "
                     "node disruption policy is unknown; see the machine-config-operator's log",
                     "waiting for the operator to merge the node disruption policy"};
    default:
      break;
  }
  return std::nullopt;
}

Clock::duration Stopwatch::run(lifecycle::decision::Wait::For what, bool is_counting, Clock::time_point now) {
  if (what_ != what) *this = {};
  what_ = what;
  if (counting_since_) total_ += now - *counting_since_;
  counting_since_ = is_counting ? std::optional(now) : std::nullopt;
  return total_;
}

void RetryTimer::failed(bool changed_the_node, Clock::time_point now, Clock::duration (*jitter)(Clock::duration)) {
  delay_ =
      changed_the_node ? std::min<Clock::duration>(delay_ * 8, 15min) : std::min<Clock::duration>(delay_ * 2, 1min);
  due_ = now + jitter(delay_);
  ignores_disk_ = changed_the_node;
}

void PoolTimer::was_read(Clock::time_point now) {
  if (!first_read_) first_read_ = now;
  due_ = now + std::clamp<Clock::duration>((now - *first_read_) / 8, 5s, 30s);
}

}  // namespace mcd::engine
