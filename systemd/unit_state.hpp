#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace mcd::systemd {

// How a unit fares, in this boot.
struct UnitState {
  enum class Activity {
    never_started,  // Also one that does not exist.
    starting,       // It has a job, or is between two states.
    running,
    ended,       // It ran, and stopped. If it has a `result`, someone has reset its failure.
    restarting,  // It has failed, and systemd will start it again.
    failed,
  };
  Activity activity = Activity::never_started;
  std::chrono::milliseconds running_for{};
  unsigned restarts = 0;            // By systemd, since anyone else started it.
  std::string result;               // Of a failure: "exit-code", "timeout" and so on.
  std::string hindrance;            // Why one that has never started cannot, or why systemd has stopped it.
  std::string failed_requirement;   // The unit that is that hindrance, if one has failed in this boot.
  bool awaits_requirement = false;  // That hindrance is about to be restarted, and may then start it.
  bool is_missing = false;          // It has no unit file.

  // The rest is known only of a unit that has restarted, or is neither running nor ended, or has a hindrance.
  enum class Source {
    local,  // A config, an administrator or a generator.
    os,
    amended_os,  // The OS, with a local drop-in.
  };
  Source source = Source::local;
  bool is_job = false;             // It runs once, and ends.
  bool has_trigger = false;        // A timer, a path or a socket may start it.
  bool is_meant_to_start = false;  // It never has, and no condition, mask or conflict says that it should not.
  // Of a restarting service, in monotonic microseconds. Zero unless its latest start got as far as its program.
  std::uint64_t program_exited_at = 0;
  // Of a path unit that has failed because its service reached the start limit: that service's result.
  std::string result_of_service;

  // As `systemctl` shows it, which calls a unit failed until its queued start begins.
  bool has_failed() const {
    return activity == Activity::failed || (activity == Activity::starting && !result.empty());
  }
};

enum class SystemState { starting, running, maintenance, stopping };

}  // namespace mcd::systemd
