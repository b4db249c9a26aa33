#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/plan/target.hpp"

// What the trail says of one event, and which entries it keeps. All of it is pure.
namespace mcd::store {

// Who asked.
struct Actor {
  enum class Role { unknown, daemon, command, judge, boot, first_boot, shutdown };
  Role role = Role::unknown;
  std::string command;  // Of a local command, without its arguments.
  std::string user;
  bool operator==(const Actor&) const = default;
};

// No field ever holds file content.
struct TrailEntry {
  enum class Kind { apply, repair, rollback, trial, recovery, drift, state, reboot };
  enum class Outcome {
    committed,  // The files are on stable storage. Restarts or a reboot may still follow.
    booted,
    reverted,
    refused,
    failed,
    started,
    passed,
    dropped,
    undone,
    completed,
    abandoned,
    found,
    ended,
    degraded,
    done,
  };

  Kind kind = Kind::apply;
  Outcome outcome = Outcome::committed;
  plan::TargetName from;
  plan::TargetName to;  // Also the config of an entry that is about only one.
  std::string reason;
  // Stands for a reason that tells when a file was edited, and by which process. The same edit again has the same gist.
  std::string gist;
  std::vector<std::string> paths;  // The first few of `path_count`.
  std::size_t path_count = 0;
  std::vector<std::string> actions;
  std::vector<std::uint64_t> edit_sets;  // The numbers of its directories of kept edits.
  bool is_new_config = false;            // The commit made another config the current one.
  std::string boot_id;                   // Empty on an offline tree.

  // The trail fills these in.
  Actor by;
  std::int64_t time = 0;
  std::uint64_t history = 0;  // Of a commit: the number of the newest config in the history after it.
  // An entry stands for `count` like events, from `first_time` to `time`.
  std::uint64_t count = 1;
  std::int64_t first_time = 0;
};

std::string_view to_string(Actor::Role role);
std::string_view to_string(TrailEntry::Kind kind);
std::string_view to_string(TrailEntry::Outcome outcome);
// Unset for a name that this release does not know.
std::optional<Actor::Role> role_named(std::string_view name);
std::optional<TrailEntry::Kind> kind_named(std::string_view name);
std::optional<TrailEntry::Outcome> outcome_named(std::string_view name);

bool is_failure(const TrailEntry& entry);
// "apply committed: a -> b, by core with `mcd-agent apply`"
std::string headline_of(const TrailEntry& entry);
// The lines that go beneath that.
std::vector<std::string> details_of(const TrailEntry& entry);

// Cuts each field to its limit, and passes its text through `clean`, which gets that limit.
TrailEntry cut_to_size(TrailEntry entry, std::string (*clean)(std::string_view, std::size_t));

// Updates, repairs, drift, failures and states each have this much room, so a flood of one cannot push out the others.
inline constexpr std::size_t trail_shares = 5;
inline constexpr std::size_t max_entries_in_a_share = 200;
inline constexpr std::size_t max_bytes_in_a_share = std::size_t{64} << 10;

// Makes each event that repeats one entry, in the place of the last repeat, and drops the oldest of each share that is
// full. Both lists have the oldest first.
std::vector<TrailEntry> condensed(std::vector<TrailEntry> entries, std::size_t (*stored_size)(const TrailEntry&));

}  // namespace mcd::store
