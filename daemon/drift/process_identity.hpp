#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/plan/writers/last_write.hpp"

namespace mcd::drift {

struct Identity {
  plan::Writer writer;  // Without the users' names.
  // Set when no pidfd vouched for the process. If it started after an event, it has only inherited the PID.
  std::optional<plan::WallTime> started;
};

// Reads /proc, and returns nothing for a process that is gone. `pidfd` is negative when there is none.
std::optional<Identity> identify(int pid, int pidfd);

// From the text of /proc/PID/cgroup. It is empty for a process in no unit.
std::string unit_in(std::string_view cgroups);

}  // namespace mcd::drift
