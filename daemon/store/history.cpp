#include "daemon/store/history.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"
#include "fsops/aside.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::store {
namespace {

plan::TargetName read_header(const fsops::Fd& directory, const std::string& name, const std::string& path) {
  const fsops::Fd file = fsops::open_file_at(directory.get(), name, path);
  std::array<char, 4096> start{};
  const auto size = fsops::must("read", path, [&] { return ::read(file.get(), start.data(), start.size()); });
  const std::string_view text(start.data(), size);
  try {
    return decode_history_header(text, path);
  } catch (const std::runtime_error&) {
    return {};  // One damaged entry must not block updates.
  }
}

}  // namespace

std::vector<HistoryEntry> list_history(const fsops::Root& root) {
  std::vector<HistoryEntry> entries;
  const fsops::Fd directory = root.open_physical_directory(root.resolve(paths::history));
  if (!directory) return entries;
  for (const auto& name : fsops::list_at(directory.get(), paths::history)) {
    const auto path = fsops::join(paths::history, name);
    const auto node = fsops::inspect_at(directory.get(), name, path);
    if (fsops::sequence_number(name) == 0 || node.type != fsops::Type::file) continue;
    entries.push_back(
        {path, fsops::sequence_number(name), node.modified_ns / 1'000'000'000, read_header(directory, name, path)});
  }
  return entries;
}

plan::Target load_from_history(const fsops::Root& root, const HistoryEntry& entry) {
  const auto text = root.read(entry.path).value_or("");
  return {plan::parse_config(std::string_view(text).substr(text.find('\n') + 1), entry.path), entry.header.image};
}

std::optional<plan::Target> find_in_history(const fsops::Root& root, const std::string& name) {
  const auto entries = list_history(root);
  const auto found =
      std::find_if(entries.rbegin(), entries.rend(), [&](const auto& entry) { return entry.header.config == name; });
  if (found == entries.rend()) return std::nullopt;
  return load_from_history(root, *found);
}

bool is_newest_in_history(const fsops::Root& root, const plan::Target& target) {
  const auto entries = list_history(root);
  return !entries.empty() && root.read(entries.back().path) == encode(target);
}

std::optional<HistoryEntry> previous_in_history(const fsops::Root& root, const plan::Target& current) {
  auto entries = list_history(root);
  if (!entries.empty() && entries.back().header.config == current.config->name) entries.pop_back();
  if (entries.empty() || entries.back().header.config.empty()) return std::nullopt;
  return entries.back();
}

std::string encode(const plan::Target& target) {
  return plan::encode_record(target.name(), plan::target_fields) + target.config->json + "\n";
}

plan::TargetName decode_history_header(std::string_view text, const std::string& path) {
  return plan::decode_record(text.substr(0, text.find('\n')), path, plan::target_fields);
}

}  // namespace mcd::store
