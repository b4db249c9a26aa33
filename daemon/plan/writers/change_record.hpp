#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/finding.hpp"

// What the daemon knows of the last change to each drifted path, and what anyone can tell from the disk alone.
namespace mcd::plan {

// Any program can set a file's mtime, and `cp -p` and rsync do, so every time here is a ctime.
struct PathState {
  std::uint64_t inode = 0;  // 0 for a path that is missing.
  WallTime time;            // For a path that is missing, that of the nearest directory above it.

  bool is_same_as(const PathState& other) const { return inode == other.inode && (inode == 0 || time == other.time); }
  bool operator==(const PathState&) const = default;
};

PathState state_of(const fsops::Root& root, const std::string& physical);

// These hold for as long as the path is in `state`. A chmod must not take the blame for an edit, so there are two.
struct PathChanges {
  std::optional<PathState> state;
  LastWrite content;
  LastWrite metadata;

  // If the path has moved on from `state`, an unknown writer has changed it.
  void catch_up(const PathState& now, LastWrite::Unknown why);
  const LastWrite& behind(const Finding& finding) const;
  bool operator==(const PathChanges&) const = default;
};

// `next` takes the place of `last`. If it has no writer, it keeps the last known one as its earlier writer.
void supersede(LastWrite& last, LastWrite next);

using ChangeRecord = std::map<std::string, PathChanges>;  // By physical path.

// The record is only a report, so one that cannot be read counts as empty, and adds a warning.
ChangeRecord load_change_record(const fsops::Root& root, std::vector<std::string>& warnings);
std::string encode_change_record(const ChangeRecord& record);

// Gives each finding of a path its change, and brings `record` up to date for those paths.
void date_findings(const fsops::Root& root, ChangeRecord& record, std::vector<Finding>& findings);

// When the process with this line in /proc/PID/stat started, by the clock as it is now.
std::optional<WallTime> process_start(std::string_view stat);
// Unset when the change may lie on either side of `boot`.
std::optional<bool> is_since(const LastWrite& change, WallTime boot, WallTime now);

// Adds `changed` and the fields that go with it to the JSON of a finding.
void add_change_json(nlohmann::json& finding, const std::optional<LastWrite>& change);

}  // namespace mcd::plan
