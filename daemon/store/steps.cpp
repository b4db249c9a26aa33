#include "daemon/store/steps.hpp"

#include <fmt/core.h>

#include <map>

#include "daemon/plan/accounts/account_table.hpp"
#include "daemon/plan/accounts/accounts.hpp"
#include "daemon/plan/appended.hpp"
#include "daemon/plan/paths.hpp"
#include "fsops/path.hpp"

namespace mcd::store {
namespace {

using fsops::Type;
using Kind = fsops::Step::Kind;
using Verb = plan::PathChange::Verb;

}  // namespace

// Copies must be published before anything is replaced, and only the finished batch shows what needs one. So when
// anything does, the batch is made again.
Steps::Steps(const fsops::Root& root, const plan::Plan& plan) : root_(root), plan_(plan) {
  std::vector<std::string> kept;
  for (add_all(kept); !batch_->losses().empty(); add_all(kept)) {
    const auto losses = batch_->losses();
    kept.insert(kept.end(), losses.begin(), losses.end());
  }
}

void Steps::add_all(const std::vector<std::string>& losses) {
  batch_.emplace(root_);
  ledger_ = plan_.ledger;
  edits_.clear();
  already_made_.clear();
  contents_.clear();
  stamps_made_ = 0;

  // The backups would otherwise make these, with the wrong owner and mode.
  const auto shared_directory = root_.resolve(paths::shared_directory, fsops::Follow::all);
  for (const auto& change : plan_.changes) {
    if (change.verb == Verb::create && fsops::is_within(shared_directory, change.physical)) {
      put(change);
      already_made_.insert(change.physical);
    }
  }
  keep_edits(losses);
  save_originals();
  change_paths();
  drop_originals();
  record(paths::ledger, encode(ledger_));
  if (plan_.records_config) record_config();
}

void Steps::record(const std::string& path, std::string content, std::uint32_t mode) {
  const auto physical = root_.resolve(path);
  const auto node = batch_->on_disk(physical);
  if (node.type == Type::file && node.size == content.size() && root_.read(physical) == content) return;
  contents_.push_back(std::move(content));
  batch_->add(
      {.path = physical, .content = contents_.back(), .metadata = fsops::owned_by_us(mode), .expendable = node});
}

void Steps::remove(const std::string& path) {
  const auto physical = root_.resolve(path);
  batch_->add({.kind = Kind::remove, .path = physical, .expendable = batch_->on_disk(physical)});
}

// A file that is copied here may have been protected only by the mode of its own directory, so this one is closed.
void Steps::need_private_directory(const std::string& path) {
  const auto physical = root_.resolve(path, fsops::Follow::all);
  if (batch_->type_at(physical) != Type::absent) return;
  batch_->add({.kind = Kind::make_directory, .path = physical, .metadata = fsops::owned_by_us(0700)});
}

// Stamps are empty, so many can be one file, which takes one flush.
void Steps::stamp(const std::string& path) {
  constexpr std::size_t most_links = 1000;
  const auto physical = root_.resolve(paths::stamp_of(path));
  if (batch_->type_at(physical) != Type::absent) return;
  need_private_directory(paths::stamps);
  if (stamps_made_++ % most_links == 0) {
    batch_->add({.path = physical, .metadata = fsops::owned_by_us(0644)});
    shared_stamp_ = physical;
  } else {
    batch_->add({.kind = Kind::hard_link, .path = physical, .source = shared_stamp_, .may_copy = true});
  }
}

void Steps::save_originals() {
  for (const auto& takeover : plan_.takeovers) {
    if (takeover.record == plan::Takeover::Record::stamp) {
      stamp(takeover.path);
      continue;
    }
    need_private_directory(paths::backups);
    batch_->add({.kind = takeover.content       ? Kind::write
                         : takeover.is_replaced ? Kind::carry
                                                : Kind::copy,
                 .path = root_.resolve(paths::backup_of(takeover.path)),
                 .content = takeover.content ? std::string_view(*takeover.content) : std::string_view(),
                 .source = takeover.physical,
                 .metadata = takeover.metadata.value_or(fsops::Metadata()),
                 .uses_metadata = takeover.metadata.has_value(),
                 .expendable = backup_if_expendable(takeover.path)});
    remove(paths::stamp_of(takeover.path));
  }
}

void Steps::keep_edits(const std::vector<std::string>& losses) {
  if (losses.empty()) return;
  std::map<std::string_view, std::string_view> spelled;
  for (const auto& change : plan_.changes) spelled[change.physical] = change.entry.path;
  fsops::Aside store(root_, paths::edits);
  for (const auto& physical : std::set(losses.begin(), losses.end())) {
    edits_.push_back(
        store.keep(*batch_, spelled.contains(physical) ? std::string(spelled[physical]) : physical, physical));
  }
}

void Steps::change_paths() {
  for (auto change = plan_.changes.rbegin(); change != plan_.changes.rend(); ++change) {
    if (change->verb != Verb::remove) continue;
    batch_->add({.kind = Kind::remove, .path = change->physical, .expendable = change->expendable});
  }
  for (const bool hard : {false, true}) {
    for (const auto& change : plan_.changes) {
      if (change.verb != Verb::remove && !change.linked.empty() == hard && !already_made_.contains(change.physical)) {
        put(change);
      }
    }
  }
  // As upstream does: provisioning once left this credential readable.
  const auto kubeconfig = root_.resolve("/etc/kubernetes/kubeconfig");
  if (auto node = root_.inspect_physical(kubeconfig); plan_.by == plan::Initiator::daemon && node.type == Type::file &&
                                                      node.link_count == 1 && node.metadata.mode != 0600 &&
                                                      !plan_.desired.contains(kubeconfig)) {
    node.metadata.mode = 0600;
    batch_->add({.kind = Kind::set_metadata, .path = kubeconfig, .metadata = node.metadata});
  }
  if (!plan_.given_up.empty() || !plan_.changes.empty()) prune_made_directories("/");
}

void Steps::put(const plan::PathChange& change) {
  const plan::Entry& entry = change.entry;
  fsops::Step step{.path = change.physical, .metadata = entry.metadata, .expendable = change.expendable};
  if (change.in_place) {
    step.kind = Kind::set_metadata;
    step.relabel = change.relabel != plan::PathChange::Relabel::no;
  } else if (change.verb == Verb::restore) {
    // /usr is shared with the ostree repository, so a file from there must not keep its inode.
    step.kind = change.original.from_os ? Kind::copy : Kind::carry;
    step.source = change.original.source;
    // `restorecon` gives a backup the label of the place where it is kept.
    step.relabel = true;
  } else if (!change.pattern.empty()) {
    step.kind = Kind::copy;
    step.source = change.pattern;
    step.uses_metadata = true;
    step.relabel = true;
  } else if (entry.type == Type::directory) {
    step.kind = Kind::make_directory;
  } else if (entry.type == Type::link) {
    step.kind = Kind::symlink;
    step.source = entry.text();
  } else if (!change.linked.empty()) {
    step.kind = Kind::hard_link;
    step.source = change.linked;
  } else if (entry.account_edit) {
    // Read again, since the plan was made without the lock under which other programs change the file.
    const auto current = root_.read(change.physical).value_or("");
    const auto& edit = *entry.account_edit;
    auto merged = plan::merge_account_file(entry.path, edit.base, edit.planned, current, plan::today());
    step.content = contents_.emplace_back(plan::with_appended(std::move(merged), edit.appended_before, edit.appended));
  } else {
    step.content = entry.text();
  }

  if (!change.in_place && batch_->type_at(change.physical) == Type::directory) {
    ledger_.directories.erase(change.physical);
    prune_made_directories(change.physical);
  }
  const auto first = batch_->items().size();
  batch_->add(std::move(step));
  for (auto i = first; i + 1 < batch_->items().size(); ++i) {
    const auto& parent = batch_->items()[i].step;
    if (parent.kind == Kind::make_directory) ledger_.directories.insert(parent.path);
  }
}

void Steps::prune_made_directories(const std::string& beneath) {
  const std::vector<std::string> deepest_first(ledger_.directories.rbegin(), ledger_.directories.rend());
  for (const auto& path : deepest_first) {
    if (!fsops::is_within(path, beneath) || plan_.desired.contains(path)) continue;
    if (batch_->type_at(path) == Type::directory) {
      if (!batch_->leaves_empty(path)) continue;
      // One that was made immutable or a mount point since is someone else's now.
      const auto& node = batch_->on_disk(path);
      const auto& parent = batch_->on_disk(fsops::parent_of(path));
      if (!node.immutable && !parent.immutable && node.mount == parent.mount) {
        batch_->add({.kind = Kind::remove_if_empty, .path = path});
      }
    }
    ledger_.directories.erase(path);
  }
}

fsops::Node Steps::backup_if_expendable(const std::string& path) const {
  if (!plan_.expendable_backups.contains(path)) return {};
  return batch_->on_disk(root_.resolve(paths::backup_of(path)));
}

void Steps::drop_originals() {
  std::set<std::string, std::greater<>> deepest_first;
  for (const auto& path : plan_.given_up) {
    if (const auto backup = paths::backup_of(path); root_.inspect(backup)) {
      batch_->add({.kind = Kind::remove, .path = root_.resolve(backup), .expendable = backup_if_expendable(path)});
      deepest_first.insert(fsops::parent_of(backup));
    }
    if (const auto stamp = paths::stamp_of(path); root_.inspect(stamp)) {
      remove(stamp);
      deepest_first.insert(fsops::parent_of(stamp));
    }
  }
  // Each is looked at once, after all that is beneath it. A parent sorts behind its child, so the loop gets to it.
  for (const auto& directory : deepest_first) {
    if (directory == paths::shared_directory) continue;
    const auto physical = root_.resolve(directory);
    if (batch_->type_at(physical) != Type::directory || !batch_->leaves_empty(physical)) continue;
    batch_->add({.kind = Kind::remove_if_empty, .path = physical});
    deepest_first.insert(fsops::parent_of(directory));
  }
}

void Steps::record_config() {
  plan_.is_os_image ? drop_history() : record_history();
  record(paths::current_image, plan_.target.image, 0644);
  record(paths::current_config, plan_.target.config->json);
  if (root_.inspect(paths::hosted_config)) record(paths::hosted_config, plan_.target.config->json);
}

// An image is made to be shared, and an earlier config has what the build has since taken out.
void Steps::drop_history() {
  for (const auto& entry : list_history(root_)) remove(entry.path);
  const auto directory = root_.resolve(paths::history);
  if (batch_->type_at(directory) == Type::directory && batch_->leaves_empty(directory)) {
    batch_->add({.kind = Kind::remove_if_empty, .path = directory});
  }
}

void Steps::record_history() {
  const auto entries = list_history(root_);
  std::vector<plan::Target> added;
  const auto& previous = plan_.previous;
  // A config that upstream applied is in no history yet.
  if (previous && !plan_.keeps_config() &&
      (entries.empty() || entries.back().header.config != previous->config->name)) {
    added.push_back(*previous);
  }
  if (!added.empty() || !is_newest_in_history(root_, plan_.target)) added.push_back(plan_.target);

  need_private_directory(paths::history);
  auto number = entries.empty() ? 0 : entries.back().number;
  // Adoption completes the config that first boot recorded without its files, so that is no earlier one.
  const bool completes = plan_.keeps_config() && !added.empty() && !entries.empty() &&
                         entries.back().header.config == plan_.target.config->name;
  if (completes) --number;
  for (const auto& target : added) record(fsops::join(paths::history, fsops::sequence_name(++number)), encode(target));
  const auto total = entries.size() + added.size() - (completes ? 1 : 0);
  for (std::size_t i = 0; i + history_length < total; ++i) remove(entries[i].path);
}

std::string describe(const KeptEdit& edit, std::string_view verb) {
  return fmt::format("the {} {} {} kept at {}", fsops::is_within(edit.path, paths::backups) ? "backup" : "edited",
                     edit.path, verb, edit.location);
}

}  // namespace mcd::store
