#pragma once

#include <optional>

namespace mcd::tasks {

struct ReleaseFacts {
  // Whether InternalReleaseImage `cluster` exists and is not being deleted. Unset until the server has said.
  std::optional<bool> is_wanted;
  bool is_watch_current = false;
  bool is_port_closed = false;  // As of the step before.
  bool is_unit_busy = false;    // The registry's unit runs, or is on its way up.
};

enum class ReleaseDuty { wait, survey, try_port, clear };

// The storage may be the only copy of the cluster's release, so it goes only when every sign agrees.
inline ReleaseDuty release_duty(const ReleaseFacts& facts) {
  if (!facts.is_wanted) return ReleaseDuty::wait;
  if (*facts.is_wanted) return ReleaseDuty::survey;
  if (!facts.is_watch_current || facts.is_unit_busy) return ReleaseDuty::wait;
  return facts.is_port_closed ? ReleaseDuty::clear : ReleaseDuty::try_port;
}

}  // namespace mcd::tasks
