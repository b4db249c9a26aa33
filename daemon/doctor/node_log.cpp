#include "daemon/doctor/node_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "daemon/plan/paths.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"
#include "daemon/secrets/of_node/secret_files.hpp"
#include "daemon/store/current.hpp"
#include "fsops/aside.hpp"
#include "fsops/path.hpp"

namespace mcd::doctor {
namespace {

using store::TrailEntry;

bool names_any_of(const LogEntry& entry, const std::vector<std::string>& wanted) {
  const auto is_wanted = [&](const std::string& path) {
    return std::ranges::any_of(wanted, [&](const auto& each) { return fsops::is_within(path, each); });
  };
  const auto& event = entry.event;
  // An entry that does not list all of its paths may be about any.
  const bool may_be = event.path_count > event.paths.size() || (entry.is_inferred && event.is_new_config);
  return may_be || std::ranges::any_of(event.paths, is_wanted) ||
         std::ranges::any_of(entry.edits, [&](const auto& edit) { return is_wanted(edit.path); });
}

class LogReader {
 public:
  LogReader(const host::Machine& machine, const LogQuery& query)
      : machine_(machine), root_(machine.root()), query_(query), entries_(log_.entries) {}

  NodeLog run() {
    auto trail = store::read_trail(root_);
    for (auto& event : trail.entries) entries_.push_back({std::move(event)});
    if (trail.unreadable_lines > 0) {
      log_.warnings.push_back(fmt::format("skipped {} of the lines of {}, which a crash tore or a later release wrote",
                                          trail.unreadable_lines, store::trail_path()));
    }
    if_possible("tell which boot this is", [&] { log_.boot_id = boot_id_of(machine_.services().runtime()); });
    if_possible("read the history", [&] { add_history(); });
    if_possible("list the kept edits", [&] { add_kept_edits(); });
    select();
    scrub_reasons();
    if (query_.diffs) add_differences();
    return std::move(log_);
  }

 private:
  struct EditSet {
    std::uint64_t number = 0;
    std::int64_t time = 0;
  };

  struct KnownConfig {
    std::uint64_t history = 0;  // 0 for currentconfig.
    plan::Config config;
    std::map<std::string, plan::Entry> entries;  // By path. Only for diffs.
  };

  template <typename Step>
  void if_possible(const std::string& what, Step step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      log_.warnings.push_back(fmt::format("cannot {}: {}", what, error.what()));
    }
  }

  // The history and the kept edits are part of each transaction, so until its commit they may claim too much.
  bool is_mixed() const { return machine_.disk().journal() == lifecycle::JournalPhase::undo; }

  void insert_inferred(TrailEntry event) {
    const auto is_earlier = [&](const LogEntry& other) {
      const auto history = other.event.history;
      if (event.is_new_config && history != 0) return history < event.history;
      return event.is_new_config ? other.event.time < event.time : other.event.time <= event.time;
    };
    event.first_time = event.time;
    entries_.insert(std::find_if(entries_.rbegin(), entries_.rend(), is_earlier).base(), {std::move(event), true});
  }

  void add_history() {
    const bool was_mixed = is_mixed();
    history_ = store::list_history(root_);
    if (was_mixed || is_mixed()) {
      log_.warnings.emplace_back(
          "an update is under way or was interrupted, and is not listed; see `mcd-agent status`");
      return;
    }
    plan::TargetName previous;
    for (const auto& kept : history_) {
      const auto tells_of_it = [&](const LogEntry& entry) {
        return entry.event.is_new_config && entry.event.history == kept.number &&
               entry.event.to.config == kept.header.config;
      };
      if (!kept.header.config.empty() && std::ranges::none_of(entries_, tells_of_it)) {
        insert_inferred({.from = previous,
                         .to = kept.header,
                         .reason = "known only from the history, which recorded the config at this time",
                         .is_new_config = true,
                         .time = kept.time,
                         .history = kept.number});
      }
      previous = kept.header;
    }
  }

  // A set's number is used again after a revert, so the latest entry that names it has it.
  LogEntry* owner_of(const EditSet& set) {
    constexpr std::int64_t seconds_of_one_update = 2;
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      const auto& sets = entry->event.edit_sets;
      if (std::ranges::find(sets, set.number) != sets.end()) return &*entry;
    }
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      const bool is_free = entry->is_inferred && entry->edits.empty();
      if (is_free && std::abs(entry->event.time - set.time) <= seconds_of_one_update) return &*entry;
    }
    return nullptr;
  }

  void add_kept_edits() {
    const fsops::Aside store(root_, paths::edits);
    for (const auto& edit : store.list()) {
      const EditSet set{edit.set, store.time_of(edit.set)};
      if (owner_of(set) == nullptr && !is_mixed()) {
        TrailEntry event{
            .kind = TrailEntry::Kind::repair,
            .reason = "known only from its kept edits, so it may also have been an apply, a recovery or the daemon",
            .edit_sets = {set.number},
            .time = set.time};
        for (const auto& kept : history_) {
          if (kept.time > set.time) continue;
          event.from = event.to = kept.header;
          event.history = kept.number;
        }
        insert_inferred(std::move(event));
      }
      if (auto* owner = owner_of(set)) owner->edits.push_back({edit.path, edit.location});
    }
  }

  void select() {
    const auto& kinds = query_.kinds;
    std::erase_if(entries_, [&](const LogEntry& entry) {
      const auto& event = entry.event;
      return event.time < query_.since || (query_.only_this_boot && event.boot_id != log_.boot_id) ||
             (!kinds.empty() && std::ranges::find(kinds, event.kind) == kinds.end()) ||
             (!query_.paths.empty() && !names_any_of(entry, query_.paths));
    });
    if (query_.last && entries_.size() > *query_.last) {
      entries_.erase(entries_.begin(), entries_.end() - static_cast<std::ptrdiff_t>(*query_.last));
    }
    if (query_.paths.empty()) return;
    for (auto& entry : entries_) {
      std::erase_if(entry.edits, [&](const auto& edit) { return !names_any_of({.edits = {edit}}, query_.paths); });
    }
  }

  // Oldest first, and the current one last. To parse them is most of the work, so it waits until they are needed.
  std::vector<KnownConfig>& configs() {
    if (configs_) return *configs_;
    auto& known = configs_.emplace();
    for (const auto& kept : history_) {
      if_possible("read " + kept.path, [&] {
        known.push_back({kept.number, store::load_from_history(root_, kept).config});
      });
    }
    if_possible("read the current config", [&] {
      const auto newest = known.empty() ? nullptr : known.back().config;
      const auto current = store::load_current(root_, newest);
      if (current && current->config != newest) known.push_back({0, current->config});
    });
    return known;
  }

  // The writer took out only what has a credential's shape.
  void scrub_reasons() {
    const auto has_reason = [](const LogEntry& entry) { return !entry.is_inferred && !entry.event.reason.empty(); };
    if (std::ranges::none_of(entries_, has_reason)) return;
    std::vector<plan::Config> all;
    for (const auto& known : configs()) all.push_back(known.config);
    const auto scrubber = secrets::scrubber_for(root_, all, secrets::Reading::message);
    for (auto& entry : entries_) {
      if (has_reason(entry)) entry.event.reason = scrubber.scrubbed(entry.event.reason);
    }
  }

  // The config whose file was edited. Once that has left the history, the current one must serve.
  const KnownConfig* edited_config(const TrailEntry& event) {
    const auto number = event.history - (event.is_new_config ? 1 : 0);
    for (const auto& known : configs()) {
      if (known.history == number && known.config->name == event.from.config) return &known;
    }
    return configs().empty() ? nullptr : &configs().back();
  }

  // The directory of the copies is closed to other users, so only the original's path tells whether one is secret.
  bool is_secret_path(const std::string& path) {
    bool is_known = false;
    for (const auto& known : configs()) {
      const auto entry = known.entries.find(path);
      if (entry == known.entries.end()) continue;
      if (secrets::is_secret_in(*known.config, entry->second)) return true;
      is_known = true;
    }
    return !is_known || fsops::is_closed_to_others(root_, root_.resolve(path));
  }

  std::optional<diff::PathDifference> difference_for(const LoggedEdit& edit, const KnownConfig* edited) {
    diff::Version wanted{.entry = {.path = edit.path},
                         .source = edited != nullptr ? edited->config->name : "no config"};
    if (edited != nullptr && edited->entries.contains(edit.path)) {
      wanted = diff::version_in(*edited->config, edited->entries.at(edit.path));
      wanted.owner = plan::numeric_owner(wanted.entry.metadata);
    }
    auto kept = diff::version_on_disk(root_, root_.resolve(edit.copy), wanted.entry, diff::Tree::node);
    kept.source = "kept edit";
    // What stood in a link's place may be a copy of a secret that nothing marks as one.
    kept.is_secret = wanted.entry.hard_link || secrets::is_secret_by_itself(kept.entry) || is_secret_path(edit.path);
    return diff::difference_of(edit.path, wanted, kept, *query_.diffs);
  }

  void add_differences() {
    if (std::ranges::all_of(entries_, [](const auto& entry) { return entry.edits.empty(); })) return;
    for (auto& known : configs()) {
      std::vector<std::string> ignored;
      for (const auto& entry : plan::entries_of(known.config, &root_, ignored))
        known.entries.emplace(entry.path, entry);
    }
    for (auto& entry : entries_) {
      const auto* edited = edited_config(entry.event);
      for (auto& edit : entry.edits) {
        if_possible("compare " + edit.copy, [&] { edit.difference = difference_for(edit, edited); });
      }
    }
  }

  const host::Machine& machine_;
  const fsops::Root& root_;
  const LogQuery& query_;
  NodeLog log_;
  std::vector<LogEntry>& entries_;
  std::vector<store::HistoryEntry> history_;
  std::optional<std::vector<KnownConfig>> configs_;
};

}  // namespace

NodeLog read_node_log(const host::Machine& machine, const LogQuery& query) { return LogReader(machine, query).run(); }

}  // namespace mcd::doctor
