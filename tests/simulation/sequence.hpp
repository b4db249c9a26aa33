#pragma once

#include <cstdint>
#include <string>

// The agent's promises, which must hold throughout a sequence:
// - The node never reports Done with the wrong files or OS, after a lost action, or on a config that breaks it.
// - No good config fails its trial without a cause, and the deployment to go back to is never lost.
// - The node never drains unasked or during a hold, and never reboots without a drain, except to roll back.
// - No process writes without the lock.
// - Once the faults stop, the node is Done and uncordoned within the two limits below.
namespace simulation {

// From any state, once the faults have stopped and a good config is desired.
inline constexpr int most_steps = 300;
// Going back from a new OS takes two, a `force` that was waiting makes that trial again with three, and the goal takes
// one. A lost deployment or a local command's reboot may come before those, and a failed job adds one to each trial.
inline constexpr int most_reboots = 10;

struct Verdict {
  std::string violation;  // Empty when the agent kept every promise.
  std::string trace;      // Only when asked for.
  int steps = 0;          // These two are from the end of the faults.
  int reboots = 0;
  unsigned phases_seen = 0;  // One bit for each lifecycle::Phase in which a process died.
  std::string request;       // What an administrator had to ask for, if anything.
};

// Each runs the real engine through one random sequence of configs and faults, and then lets the node heal.
Verdict run_in_cluster(std::uint64_t seed, bool traces);
Verdict run_standalone(std::uint64_t seed, bool traces);

}  // namespace simulation
