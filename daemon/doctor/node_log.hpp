#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/diff/difference.hpp"
#include "daemon/host/machine.hpp"

// What `mcd-agent log` reports: the trail, with the kept edits, and with what only the history knows.
namespace mcd::doctor {

struct LoggedEdit {
  std::string path;
  std::string copy;
  std::optional<diff::PathDifference>
      difference;  // From the config to the copy. Unset unless asked for, or when alike.
};

struct LogEntry {
  store::TrailEntry event;
  // The trail has no entry for it, since an earlier release made the change, or a crash came right after it.
  bool is_inferred = false;
  std::vector<LoggedEdit> edits;
};

// An entry must meet each condition that is set.
struct LogQuery {
  std::int64_t since = 0;
  bool only_this_boot = false;
  std::vector<store::TrailEntry::Kind> kinds;
  std::vector<std::string> paths;  // Each covers all beneath it.
  std::optional<std::size_t> last;
  std::optional<diff::Secrets> diffs;
};

struct NodeLog {
  std::vector<LogEntry> entries;  // Oldest first.
  std::string boot_id;            // Of this boot.
  std::vector<std::string> warnings;
};

// Writes nothing and takes no lock, so it also answers while an update hangs. Throws when the trail cannot be read.
NodeLog read_node_log(const host::Machine& machine, const LogQuery& query);

}  // namespace mcd::doctor
