#include "daemon/store/trail_entry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "daemon/runtime/text.hpp"

namespace mcd::store {
namespace {

constexpr std::array<std::string_view, 7> trail_role_names{"unknown", "daemon",     "command", "judge",
                                                           "boot",    "first-boot", "shutdown"};
constexpr std::array<std::string_view, 8> trail_kind_names{"apply",    "repair", "rollback", "trial",
                                                           "recovery", "drift",  "state",    "reboot"};
constexpr std::array<std::string_view, 15> trail_outcome_names{
    "committed", "booted",    "reverted",  "refused", "failed", "started",  "passed", "dropped",
    "undone",    "completed", "abandoned", "found",   "ended",  "degraded", "done"};

template <typename Enum, std::size_t size>
std::optional<Enum> value_named(std::string_view name, const std::array<std::string_view, size>& names) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

std::string describe_actor(const Actor& actor) {
  using Role = Actor::Role;
  if (actor.role == Role::command) return fmt::format(", by {} with `mcd-agent {}`", actor.user, actor.command);
  if (actor.role == Role::daemon) return ", by the daemon";
  if (actor.role == Role::judge) return ", by the host's judge";
  if (actor.role == Role::boot) return ", by the recovery at boot";
  if (actor.role == Role::shutdown) return ", by the shutdown";
  return actor.role == Role::first_boot ? ", by first boot" : "";
}

std::string describe_target(const plan::TargetName& target) {
  return target.config + (target.image.empty() ? "" : " on image " + target.image);
}

enum class Share { updates, repairs, drift, failures, states };

Share share_of(const TrailEntry& entry) {
  if (entry.kind == TrailEntry::Kind::drift) return Share::drift;
  if (entry.kind == TrailEntry::Kind::trial) return Share::updates;
  // A file that keeps growing gives a new reason for Degraded each time.
  if (entry.kind == TrailEntry::Kind::state) return Share::states;
  if (is_failure(entry)) return Share::failures;
  // To apply the current config again only mends drift.
  return entry.outcome == TrailEntry::Outcome::committed && !entry.is_new_config ? Share::repairs : Share::updates;
}

// Two entries with the same key tell of the same event.
std::string key_of(const TrailEntry& entry) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", headline_of(entry), entry.boot_id, entry.history, entry.path_count,
                     text::joined(entry.paths, "\n"), entry.gist.empty() ? entry.reason : entry.gist);
}

// An edit that is made again the next day is news. The same failure is not.
bool repeats(const TrailEntry& entry, const TrailEntry& earlier) {
  constexpr std::int64_t longest_pause_seconds = 3600;
  const auto share = share_of(entry);
  return (share != Share::drift && share != Share::repairs) || entry.first_time - earlier.time <= longest_pause_seconds;
}

void absorb(TrailEntry& entry, const TrailEntry& earlier) {
  entry.count += earlier.count;
  entry.first_time = earlier.first_time;
  constexpr std::size_t max_edit_sets = 10;
  auto sets = earlier.edit_sets;
  // A revert takes its set away, and the next try gets the same number.
  for (const auto set : entry.edit_sets) {
    if (std::ranges::find(sets, set) == sets.end()) sets.push_back(set);
  }
  if (sets.size() > max_edit_sets) sets.erase(sets.begin(), sets.end() - max_edit_sets);
  entry.edit_sets = std::move(sets);
}

// Leaves each entry that a later one has absorbed with a count of 0.
void fold_repeats(std::vector<TrailEntry>& entries) {
  std::map<std::string, TrailEntry*> latest;
  for (auto& entry : entries) {
    auto key = key_of(entry);
    const auto earlier = latest.find(key);
    if (earlier != latest.end() && repeats(entry, *earlier->second)) {
      absorb(entry, *earlier->second);
      earlier->second->count = 0;
    } else if (entry.is_new_config) {
      // What happens under one config is no repeat of what happened under the last.
      latest.clear();
    }
    latest[std::move(key)] = &entry;
  }
}

}  // namespace

std::string_view to_string(Actor::Role role) { return trail_role_names.at(static_cast<std::size_t>(role)); }
std::string_view to_string(TrailEntry::Kind kind) { return trail_kind_names.at(static_cast<std::size_t>(kind)); }
std::string_view to_string(TrailEntry::Outcome outcome) {
  return trail_outcome_names.at(static_cast<std::size_t>(outcome));
}

std::optional<Actor::Role> role_named(std::string_view name) {
  return value_named<Actor::Role>(name, trail_role_names);
}
std::optional<TrailEntry::Kind> kind_named(std::string_view name) {
  return value_named<TrailEntry::Kind>(name, trail_kind_names);
}
std::optional<TrailEntry::Outcome> outcome_named(std::string_view name) {
  return value_named<TrailEntry::Outcome>(name, trail_outcome_names);
}

bool is_failure(const TrailEntry& entry) {
  using Ending = TrailEntry::Outcome;
  return entry.outcome == Ending::reverted || entry.outcome == Ending::refused || entry.outcome == Ending::failed ||
         entry.outcome == Ending::degraded;
}

std::string headline_of(const TrailEntry& entry) {
  std::string configs = describe_target(entry.to);
  if (!configs.empty() && !entry.from.config.empty() && entry.from != entry.to) {
    configs = fmt::format("{} -> {}", describe_target(entry.from), configs);
  }
  return fmt::format("{} {}{}{}{}", to_string(entry.kind), to_string(entry.outcome), configs.empty() ? "" : ": ",
                     configs, describe_actor(entry.by));
}

std::vector<std::string> details_of(const TrailEntry& entry) {
  std::vector<std::string> lines;
  if (entry.count > 1)
    lines.push_back(fmt::format("{} times since {}", entry.count, text::timestamp(entry.first_time)));
  if (!entry.reason.empty()) lines.push_back(entry.reason);
  if (!entry.paths.empty()) {
    const bool is_cut = entry.path_count > entry.paths.size();
    lines.push_back(fmt::format("paths: {}{}", text::joined(entry.paths, ", "),
                                is_cut ? fmt::format(", and {} more", entry.path_count - entry.paths.size()) : ""));
  }
  if (!entry.actions.empty()) lines.push_back("needs: " + text::joined(entry.actions, ", "));
  return lines;
}

TrailEntry cut_to_size(TrailEntry entry, std::string (*clean)(std::string_view, std::size_t)) {
  constexpr std::size_t most_items = 20;
  constexpr std::size_t most_name_bytes = 256;
  constexpr std::size_t most_reason_bytes = 2000;
  entry.path_count = std::max(entry.path_count, entry.paths.size());
  for (auto* list : {&entry.paths, &entry.actions}) {
    list->resize(std::min(list->size(), most_items));
    for (auto& item : *list) item = clean(item, most_name_bytes);
  }
  for (auto* name : {&entry.from.config, &entry.from.image, &entry.to.config, &entry.to.image, &entry.by.user}) {
    *name = clean(*name, most_name_bytes);
  }
  entry.reason = clean(entry.reason, most_reason_bytes);
  return entry;
}

std::vector<TrailEntry> condensed(std::vector<TrailEntry> entries, std::size_t (*stored_size)(const TrailEntry&)) {
  fold_repeats(entries);
  std::array<std::size_t, trail_shares> counts{};
  std::array<std::size_t, trail_shares> bytes{};
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->count == 0) continue;
    const auto share = static_cast<std::size_t>(share_of(*entry));
    if (++counts.at(share) > max_entries_in_a_share ||
        (bytes.at(share) += stored_size(*entry)) > max_bytes_in_a_share) {
      entry->count = 0;
    }
  }
  std::erase_if(entries, [](const TrailEntry& entry) { return entry.count == 0; });
  return entries;
}

}  // namespace mcd::store
