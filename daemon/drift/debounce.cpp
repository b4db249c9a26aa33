#include "daemon/drift/debounce.hpp"

#include <algorithm>

namespace mcd::drift {
namespace {

using namespace std::chrono_literals;

constexpr auto time_for_an_edit = 25ms;
constexpr auto pause_in_a_storm = 1s;
constexpr auto burst_window = 5s;
constexpr int largest_burst = 40;

constexpr auto cost_of_a_new_state = 2500ms;
constexpr auto cost_of_a_new_reason = 10s;
constexpr auto credit = 50s;

constexpr auto noise_window = 5s;
constexpr int most_prompt_reads = 20;
constexpr auto shortest_pause = 10ms;
constexpr auto longest_pause = 500ms;
// The kernel queues 16,384 events, and an overflow costs a validation.
constexpr std::size_t large_batch = 2000;

}  // namespace

Debounce::Clock::duration Debounce::delay(Clock::time_point now) {
  if (now - burst_start_ > burst_window) {
    burst_start_ = now;
    burst_size_ = 0;
  }
  const Clock::duration pause = ++burst_size_ > largest_burst ? pause_in_a_storm : time_for_an_edit;
  return std::max(pause, booked_until_ - credit - now);
}

void Debounce::found(const std::string& reason, Clock::time_point now) {
  if (reason == reason_) return;
  const bool keeps_state = !reason.empty() && !reason_.empty();
  booked_until_ = std::max(booked_until_, now) + (keeps_state ? cost_of_a_new_reason : cost_of_a_new_state);
  // Looks that something else causes, such as a new config, must not put the next one off for long.
  booked_until_ = std::min(booked_until_, now + credit + cost_of_a_new_reason);
  reason_ = reason;
}

std::optional<std::chrono::milliseconds> NoisePacer::pause_after(std::size_t events, Clock::time_point now) {
  if (now - window_start_ > noise_window) {
    window_start_ = now;
    reads_ = 0;
  }
  if (events == 0) {
    pause_.reset();
  } else if (pause_) {
    pause_ = std::clamp(events > large_batch ? *pause_ / 2 : *pause_ * 2, shortest_pause, longest_pause);
  } else if (++reads_ > most_prompt_reads) {
    pause_ = shortest_pause * 5;
  }
  return pause_;
}

}  // namespace mcd::drift
