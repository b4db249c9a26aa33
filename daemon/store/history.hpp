#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/target.hpp"
#include "fsops/root.hpp"

namespace mcd::store {

// The last configs that were applied, one file each: a header line, then the config.
struct HistoryEntry {
  std::string path;
  std::uint64_t number = 0;
  std::int64_t time = 0;
  plan::TargetName header;  // Empty when the file is damaged.
};

inline constexpr std::size_t history_length = 5;

// Oldest first.
std::vector<HistoryEntry> list_history(const fsops::Root& root);
plan::Target load_from_history(const fsops::Root& root, const HistoryEntry& entry);
// The newest entry for the config of that name.
std::optional<plan::Target> find_in_history(const fsops::Root& root, const std::string& name);
// Byte for byte, as this agent would have recorded it.
bool is_newest_in_history(const fsops::Root& root, const plan::Target& target);
// What was current before the current config.
std::optional<HistoryEntry> previous_in_history(const fsops::Root& root, const plan::Target& current);

std::string encode(const plan::Target& target);
// From the first line of an entry's text. Throws plan::DamagedRecord.
plan::TargetName decode_history_header(std::string_view text, const std::string& path);

}  // namespace mcd::store
