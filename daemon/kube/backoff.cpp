#include "daemon/kube/backoff.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/log.hpp"

namespace mcd::kube {
namespace {

constexpr loop::Duration first_wait = std::chrono::milliseconds(400);
constexpr loop::Duration longest_wait = std::chrono::seconds(15);
// A mistaken Retry-After must not park the node for a day.
constexpr loop::Duration longest_asked_wait = std::chrono::minutes(5);

}  // namespace

loop::Duration spread_over(loop::Duration spread) { return loop::jittered(2 * spread) - spread; }

loop::Duration Backoff::failed(const Error& error) {
  reason_ = fmt::format("waiting to {}: {}", task_, error.what());
  // By kind, since messages differ from try to try in ports and times. An expired watch is routine.
  const unsigned kind = 1U << static_cast<unsigned>(error.kind());
  if ((logged_kinds_ & kind) != 0 || error.kind() == Error::Kind::expired) {
    log::debug(reason_);
  } else {
    logged_kinds_ |= kind;
    log::warn(reason_);
  }
  longest_ = std::max(longest_, std::clamp(longest_ * 2, first_wait, longest_wait));
  return std::min(error.retry_after(), longest_asked_wait) + loop::jittered(longest_);
}

loop::Duration Backoff::interrupted(const Error& error, loop::Duration spread) {
  const auto wait = failed(error) + spread_over(spread);
  longest_ = std::max(longest_, spread);
  return wait;
}

void Backoff::succeeded() {
  if (logged_kinds_ != 0) log::info("no longer waiting to " + task_);
  reason_.clear();
  logged_kinds_ = 0;
  longest_ = {};
}

}  // namespace mcd::kube
