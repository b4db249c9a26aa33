#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/store/trail_entry.hpp"
#include "fsops/root.hpp"

// The node's record of what was done to it, for `mcd-agent log`. It is only a report: nothing is decided from it.
// docs/reliability.md gives the format.
namespace mcd::store {

class Trail {
 public:
  virtual ~Trail() = default;

  // Adds the time, who asked, and the boot if the entry names none. It needs no lock, and a failure is only logged.
  virtual void record(TrailEntry entry) = 0;
};

// This process as a local command, with the person who runs it.
Actor local_command(std::string command);

// Also sends each entry to the root's journal. With an unknown actor, as a reader has, it writes nothing. The root
// must outlive it.
std::unique_ptr<Trail> make_disk_trail(const fsops::Root& root, std::function<std::string()> ask_for_boot, Actor actor);

std::string trail_path();

struct StoredTrail {
  std::vector<TrailEntry> entries;  // Condensed, with the oldest first.
  std::size_t unreadable_lines = 0;
};

// Needs no lock. Empty when the node has no trail.
StoredTrail read_trail(const fsops::Root& root);

}  // namespace mcd::store
