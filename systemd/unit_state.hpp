#pragma once

#include <chrono>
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
  unsigned restarts = 0;           // By systemd, since anyone else started it.
  std::string result;              // Of a failure: "exit-code", "timeout" and so on.
  std::string hindrance;           // Why one that has never started cannot.
  std::string failed_requirement;  // The unit that is that hindrance, if one has failed.
  bool is_missing = false;         // It has no unit file.

  // The rest is known only of a unit that has restarted, or is neither running nor ended.
  enum class Source {
    local,  // A config, an administrator or a generator.
    os,
    amended_os,  // The OS, with a local drop-in.
  };
  Source source = Source::local;
  bool is_job = false;              // It runs once, and ends.
  bool has_trigger = false;         // A timer, a path or a socket may start it.
  bool is_meant_to_start = false;   // It never has, and no condition, mask or conflict says that it should not.
  bool has_program_exited = false;  // It is restarting, and its latest start got as far as that program.
  // Of a path unit that has failed because its service reached the start limit: how that service last failed.
  std::string result_of_service;

  // As `systemctl` shows it, which calls a unit failed until its queued start begins.
  bool has_failed() const {
    return activity == Activity::failed || (activity == Activity::starting && !result.empty());
  }
};

enum class SystemState { starting, running, maintenance, stopping };

}  // namespace mcd::systemd
