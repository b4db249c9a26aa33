#pragma once

#include <bitset>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::plan {

// A time of the week in which a drain, a restart or a reboot may begin.
struct Window {
  std::bitset<7> days = 0x7f;  // On which it opens. Sunday is the first.
  std::chrono::minutes start{};
  std::chrono::seconds length{};  // In time that passes, whatever the clocks show.
  std::string timezone = "UTC";
};

// When the next window opens, in seconds since 1970. Nothing while one is open, or if there are none. The time zones
// are the root's, and one that it lacks throws ConfigError.
std::optional<std::int64_t> closed_until(const fsops::Root& root, const std::vector<Window>& windows, std::int64_t now);

}  // namespace mcd::plan
