#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <utility>

namespace simulation {

// The process dies. As with a real kill, no handler of failures sees it.
struct Crash {};

// The agent has broken one of its promises.
struct Violation {
  std::string what;
};

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : generator_((seed * 0x9e3779b97f4a7c15) >> 33) {}

  // Not the library's distributions, so that a seed means the same everywhere.
  int below(std::size_t bound) { return static_cast<int>((generator_() >> 4) % bound); }
  bool one_in(std::size_t bound) { return below(bound) == 0; }

 private:
  std::minstd_rand generator_;
};

// What is about to go wrong. Each strikes once.
struct Faults {
  int crash_in = 0;  // Counts the points below.
  bool write_fails = false;
  bool restart_fails = false;
  bool download_fails = false;
  bool staging_fails = false;
  bool finalization_fails = false;
  bool reboot_fails = false;
  bool return_fails = false;
  bool read_fails = false;
  bool fast_reboot_fails = false;  // Before the shutdown, or else at its end.
  bool fast_boot_is_sick = false;
  bool job_is_unlucky = false;
  bool old_entry_is_chosen = false;  // By a person, in the boot menu.

  // Stands before and after each change to the node.
  void point() {
    if (crash_in > 0 && --crash_in == 0) throw Crash();
  }
};

inline bool strikes(bool& fault) { return std::exchange(fault, false); }

}  // namespace simulation
