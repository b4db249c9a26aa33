#include "daemon/os/retries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::os {
namespace {

// The programs have one exit code for every failure. These are the words of Go's net package, curl and libsoup, and of
// a proxy that cannot reach the registry.
bool tells_of_an_outage(std::string_view error) {
  constexpr std::array signs{"dial tcp",           "i/o timeout",         "handshake timeout", "deadline exceeded",
                             "connection refused", "connection reset",    "no route to host",  "network is unreachable",
                             "not resolve",        "n't resolve",         "error resolving",   "not connect to",
                             "n't connect to",     "timeout was reached", "bad gateway",       "service unavailable",
                             "gateway timeout",    "gateway time-out"};
  const std::string lower = text::lowercase(error);
  return std::ranges::any_of(signs, [&](const char* sign) { return lower.find(sign) != std::string::npos; });
}

}  // namespace

std::optional<std::chrono::seconds> pause_after(const Patience& patience, int number, std::chrono::seconds elapsed,
                                                std::string_view error) {
  if (number >= patience.attempts && (elapsed >= patience.outage || !tells_of_an_outage(error))) return std::nullopt;
  return std::chrono::seconds(std::min(number * number, 15));
}

void with_retries(const std::string& what, const Patience& patience, const std::function<void()>& attempt) {
  const auto start = std::chrono::steady_clock::now();
  for (int number = 1;; ++number) {
    std::optional<std::chrono::seconds> pause;
    try {
      return attempt();
    } catch (const std::runtime_error& error) {
      const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
      pause = pause_after(patience, number, elapsed, error.what());
      if (!pause && number == 1) throw;
      if (!pause) throw std::runtime_error(fmt::format("cannot {} after {} attempts: {}", what, number, error.what()));
      log::warn(fmt::format("attempt {} to {} failed: {}", number, what, error.what()));
    }
    loop::sleep(*pause);
  }
}

}  // namespace mcd::os
