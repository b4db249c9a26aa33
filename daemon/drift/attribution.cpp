#include "daemon/drift/attribution.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "daemon/plan/accounts/accounts.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"

namespace mcd::drift {
namespace {

using plan::LastWrite;

// A file's times and a process's start are both counted in ticks of up to 10 ms.
constexpr std::chrono::milliseconds clock_tolerance{20};
constexpr std::chrono::seconds pause_between_saves{30};
// Links that enable a managed unit can have any name, and come faster than validations forget them.
constexpr std::size_t most_unwatched_paths = 1000;

std::string key_of(const plan::Finding& finding) {
  return fmt::format("{}\n{}\n{}", finding.physical, finding.kind, finding.found);
}

// A program that a timer runs is the same writer each time, whatever its PID.
bool has_same_writer(const LastWrite& a, const LastWrite& b) {
  const auto known = [](const LastWrite& change) {
    auto writer = change.earlier ? change.earlier->writer : change.writer.value_or(plan::Writer());
    writer.pid = 0;
    return writer;
  };
  return known(a) == known(b);
}

bool has_same_writers(const plan::ChangeRecord& a, const plan::ChangeRecord& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && has_same_writer(one.second.content, other.second.content) &&
           has_same_writer(one.second.metadata, other.second.metadata);
  });
}

LastWrite change_by(const fsops::Root& root, const Write& write) {
  const auto time = plan::state_of(root, write.path).time;
  const auto& identity = write.identity;
  if (!identity || (identity->started && *identity->started > time + clock_tolerance)) {
    return {.time = time, .unknown = write.unknown};
  }
  LastWrite change{.time = time, .writer = identity->writer};
  for (auto* user : {&change.writer->user, &change.writer->login}) {
    if (*user) (*user)->name = plan::user_name(root, (*user)->id);
  }
  return change;
}

}  // namespace

Attribution::Attribution(const fsops::Root& root, const WatchedPaths& watched, Keep keep)
    : root_(root), watched_(watched), keep_(keep) {
  std::vector<std::string> warnings;
  record_ = plan::load_change_record(root_, warnings);
  if (warnings.empty()) saved_ = record_;
}

void Attribution::take(const WriterWatch::News& news) {
  // A later write to any of these paths may be among those that were lost.
  has_overflowed_ = has_overflowed_ || news.has_overflowed;
  if (news.has_overflowed) return;
  for (const auto& write : news.writes) {
    try {
      const auto change = change_by(root_, write);
      note(write.path, write, change);
      if (!write.is_moved) continue;
      for (const auto& path : watched_.beneath(write.path)) note(path, write, change);
    } catch (const fsops::Error& error) {
      log::debug(error.what());  // The validation reports a path that cannot be read.
    }
  }
}

void Attribution::note(const std::string& path, const Write& write, const LastWrite& change) {
  if (!watched_.paths.contains(path) && record_.size() >= watched_.paths.size() + most_unwatched_paths) return;
  const auto state = plan::state_of(root_, path);
  // If the disk does not show what the event says, someone has been at the path since.
  if (state.inode == 0 ? !write.is_removed : write.is_removed && !write.is_added) return;
  auto& changes = record_[path];
  if (!changes.state) changes.catch_up(state, LastWrite::Unknown::unseen);
  changes.state = state;
  const bool is_replaced = write.is_added || write.is_removed;
  if (is_replaced || write.changes_content) supersede(changes.content, change);
  if (is_replaced || write.changes_metadata) supersede(changes.metadata, change);
  fresh_.insert(path);
}

void Attribution::explain(std::vector<plan::Finding>& findings, const WriterWatch& watch) {
  const auto missed = std::exchange(has_overflowed_, false) ? LastWrite::Unknown::lost : LastWrite::Unknown::unseen;
  std::set<std::string> drifted;
  for (const auto& finding : findings) {
    const auto& path = finding.physical;
    if (path.empty() || !drifted.insert(path).second) continue;
    record_[path].catch_up(plan::state_of(root_, path), watch.sees(path) ? missed : LastWrite::Unknown::unavailable);
  }
  std::erase_if(record_,
                [&](const auto& each) { return !drifted.contains(each.first) && !fresh_.contains(each.first); });
  plan::date_findings(root_, record_, findings);

  std::map<std::string, LastWrite> told;
  plan::ChangeRecord to_save;
  for (auto& finding : findings) {
    if (!finding.change) continue;
    const auto before = told_.find(key_of(finding));
    if (before != told_.end() && (before->second.writer || !finding.change->writer)) finding.change = before->second;
    told.emplace(key_of(finding), *finding.change);
    if (to_save.size() < most_paths_on_disk) to_save.emplace(finding.physical, record_.at(finding.physical));
  }
  told_ = std::move(told);
  if (keep_ == Keep::on_disk) save_soon(std::move(to_save));
}

void Attribution::repeat(std::vector<plan::Finding>& findings) const {
  for (auto& finding : findings) {
    if (const auto told = told_.find(key_of(finding)); told != told_.end()) finding.change = told->second;
  }
}

// A file that is rewritten without end must not cost a flush each time, so a time that has moved can wait.
void Attribution::save_soon(plan::ChangeRecord drifted) {
  to_save_ = std::move(drifted);
  if (!saved_ || !has_same_writers(*saved_, to_save_)) return save();
  if (saved_ != to_save_ && !save_timer_) save_timer_ = loop::Source::after(pause_between_saves, [this] { save(); });
}

void Attribution::save() {
  save_timer_.reset();
  try {
    if (to_save_.empty()) {
      fsops::remove_tree(root_, paths::writers);
    } else {
      fsops::write_file_beside_others(root_, paths::writers, plan::encode_change_record(to_save_),
                                      fsops::owned_by_us(0600));
    }
    saved_ = to_save_;
    has_warned_ = false;
  } catch (const fsops::Error& error) {
    saved_.reset();
    if (!std::exchange(has_warned_, true)) log::warn(fmt::format("cannot record who changed what: {}", error.what()));
  }
}

}  // namespace mcd::drift
