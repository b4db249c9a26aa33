#include "daemon/plan/appended.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/planner.hpp"
#include "fsops/transaction.hpp"

namespace mcd::plan {
namespace {

bool is_unclaimed(const Entry& entry) {
  return entry.role == Role::account_file || entry.role == Role::home || entry.role == Role::kernel_arguments;
}

}  // namespace

// Where it will be: a symbolic link that this plan replaces or gives up is not followed.
std::string Planner::target_of_hard_link(const Entry& entry) const {
  return root_.resolve(entry.text(), fsops::Follow::parents,
                       [&](const std::string& path) { return changes_.contains(path) || restored_.contains(path); });
}

bool Planner::holds_a_configs_content(const Entry& entry) {
  return entry.type == Type::file && !entry.any_content && !entry.hard_link;
}

// Content that the previous config put there is not the node's to keep, so the original's comes back. That is then in
// place, and needs no backup.
void Planner::converge_to_original_content(const std::string& physical, Entry entry, const Ownership::Path& owned) {
  const auto original = find_original(root_, owned.spelled, owned.claim, is_baked(owned.spelled));
  const auto source = original.source.empty() ? fsops::Node() : root_.inspect_physical(original.source);
  const auto content = source.type == Type::file ? root_.read(original.source).value_or("") : "";
  entry.data = make_data(with_appended(content, "", entry.text()));
  if (source.type == Type::file) entry.metadata = entry.metadata_over(source.metadata);
  entry.any_mode = false;
  entry.any_content = false;
  converge(physical, entry);
  if (source.type != Type::file || original.from_os || !changes_.contains(physical)) return;
  plan_.ledger.claims[owned.spelled] = {.original = Known::in_place, .metadata = source.metadata};
  plan_.given_up.push_back(owned.spelled);
  plan_.expendable_backups.insert(owned.spelled);
}

// Upstream and the first release took an entry with no source for an empty file, and saved what they emptied. The
// second release made such a backup too, but left the content.
bool Planner::was_emptied(const Ledger::Claim& claim, const fsops::Node& node, const fsops::Node& original) {
  return claim.original != Known::in_place && node.type == Type::file && node.size == 0 && original &&
         (original.type != Type::file || original.size != 0);
}

std::string_view Planner::appended_before(std::string_view appended, const Ownership::Path* owned) const {
  if (owned != nullptr && owned->entry) return owned->entry->any_content ? owned->entry->text() : "";
  // With no previous entry to tell, the same text may be there from an earlier apply, or from Ignition.
  return owned != nullptr || (!request_.previous && was_provisioned()) ? appended : "";
}

// As in Ignition, the accounts change first, and the config's text is appended to the result.
void Planner::edit_accounts_beside_append(const std::string& physical, Entry entry) {
  const auto found = compare(root_, physical, entry);
  plan_.report(entry, found);
  if (!found.data_differs || is_left_different(entry, found, nullptr)) return;

  const auto wanted = plan_.desired.find(physical);
  const auto owned = owned_.paths.find(physical);
  auto edit = *entry.account_edit;
  edit.appended = wanted != plan_.desired.end() ? wanted->second.text() : "";
  edit.appended_before = appended_before(edit.appended, owned != owned_.paths.end() ? &owned->second : nullptr);
  entry.data = make_data(with_appended(edit.planned, edit.appended_before, edit.appended));
  const bool overwrites_edit = edit.overwrites_edit;
  entry.account_edit = std::make_shared<const AccountEdit>(std::move(edit));

  const auto earlier = changes_.find(physical);
  if (earlier != changes_.end() && earlier->second.verb != Verb::remove)
    entry.metadata = earlier->second.entry.metadata;
  auto& change = changes_[physical] = {Verb::change, physical, std::move(entry)};
  displace(change, found.node, overwrites_edit);
}

// Of a file that is there, and whose content is the node's own. Unset if neither config appends to it.
std::optional<std::string> Planner::content_with(std::string_view appended, const std::string& physical,
                                                 const Ownership::Path* owned) const {
  const auto before = appended_before(appended, owned);
  if (before.empty() && appended.empty()) return std::nullopt;
  return with_appended(root_.read(physical).value_or(""), before, appended);
}

// The file's content was the node's own until now, so that is its original, with the mode that it first had.
bool Planner::save_kept_content(const std::string& physical, const Ownership::Path& owned, fsops::Node node) {
  if (!owned.entry || !owned.entry->any_content || node.type != Type::file) return false;
  auto own_content = content_with("", physical, &owned);
  if (own_content) node.size = own_content->size();
  const bool is_in_place = owned.claim.original == Known::in_place;
  const auto backup = root_.inspect(paths::backup_of(owned.spelled));
  if (!is_in_place && node.size == 0 && (!backup || was_emptied(owned.claim, node, backup))) return false;
  if (is_kept_out_of_image(owned.spelled, physical)) {
    plan_.ledger.claims[owned.spelled] = {.original = Known::none};
    return true;
  }
  const auto metadata = is_in_place                 ? owned.claim.metadata
                        : backup.type == Type::file ? backup.metadata
                                                    : node.metadata;
  plan_.takeovers.push_back(
      {Takeover::Record::backup, owned.spelled, physical, false, metadata, std::move(own_content)});
  plan_.ledger.claims[owned.spelled] = {.original = Known::saved};
  spare_backup_if_same(owned.spelled, physical);
  return true;
}

void Planner::spare_backup_if_same(const std::string& spelled, const std::string& physical) {
  if (have_same_data(root_, root_.resolve(paths::backup_of(spelled)), physical)) {
    plan_.expendable_backups.insert(spelled);
  }
}

void Planner::converge(const std::string& physical, const Entry& entry) {
  const auto known = owned_.paths.find(physical);
  const auto* owned = known != owned_.paths.end() ? &known->second : nullptr;
  if (entry.any_content && owned != nullptr && owned->entry && holds_a_configs_content(*owned->entry)) {
    return converge_to_original_content(physical, entry, *owned);
  }
  if (plan_.flaws.unwritable.contains(physical)) {
    if (is_in_scope(entry)) plan_.gaps.push_back({entry.path, Gap::Reason::flawed});
    if (owned != nullptr) plan_.ledger.claims[owned->spelled] = owned->claim;
    return;
  }
  auto found = compare(root_, physical, entry, labels_ ? &*labels_ : nullptr, &last_directory_);
  const bool keeps_content = entry.any_content && found.node.type == Type::file;
  const auto content = keeps_content ? content_with(entry.text(), physical, owned) : std::nullopt;
  if (content) found.data_differs = content != root_.read(physical);
  note_changes_by_image(physical, entry, owned, found);
  plan_.report(entry, found);
  const auto linked = entry.hard_link ? target_of_hard_link(entry) : "";
  if (changes_.contains(linked)) found.data_differs = true;

  const bool changes = (found.data_differs || !found.findings.empty()) && !is_left_different(entry, found, owned);
  if (is_in_scope(entry) && !(entry.unknown_user.empty() && entry.unknown_group.empty())) {
    plan_.gaps.push_back({entry.path, Gap::Reason::unknown_owner});
  }
  const bool only_label = found.only_label_differs();
  const bool keeps_inode = entry.role == Role::ssh_keys || (only_label && entry.type == Type::file);
  const bool in_place =
      changes && !found.data_differs &&
      (entry.type == Type::directory || entry.any_content || (keeps_inode && found.node.link_count == 1));
  const bool displaces = changes && !in_place && !keeps_content;
  bool is_saved = false;
  if (owned != nullptr) {
    auto& claim = plan_.ledger.claims[owned->spelled] = owned->claim;
    if (request_.may_change_os()) note_os_default(owned->spelled, claim);
    if (displaces && entry.type != Type::directory && claim.original == Known::in_place) {
      displace_directory(physical, owned->spelled, found.node, claim);
    }
    if (displaces) is_saved = save_kept_content(physical, *owned, found.node);
  } else {
    is_saved = take_over(physical, entry, found, displaces);
  }
  if (!changes) return;

  PathChange change{.physical = physical, .entry = entry, .linked = linked, .in_place = in_place};
  if (found.label_differs) change.relabel = only_label ? PathChange::Relabel::only : PathChange::Relabel::also;
  change.verb = entry.type == Type::absent ? Verb::remove : found.node ? Verb::change : Verb::create;
  if (owned != nullptr && owned->claim.original == Known::saved && entry.type == Type::directory && !in_place) {
    const auto backup = root_.resolve(paths::backup_of(owned->spelled));
    if (root_.inspect_physical(backup).type == Type::directory) change.pattern = backup;
  }
  if (found.node.type == entry.type) change.entry.metadata = entry.metadata_over(found.node.metadata);
  if (content) change.entry.data = make_data(*content);
  if (found.node && found.node.type != Type::directory) {
    displace(change, found.node, !is_saved && !keeps_content && destroys_edit(physical, entry, owned, found));
  }
  changes_[physical] = std::move(change);
}

// Upstream and the first release did not record this, and only the OS that is about to be left can still tell.
void Planner::note_os_default(const std::string& spelled, Ledger::Claim& claim) const {
  if (claim.is_os_default || claim.original == Known::none || !claim.unit.empty()) return;
  claim.is_os_default = is_os_default(root_, spelled, root_.resolve(paths::backup_of(spelled)));
}

// The original was a directory that stayed in place, and now it has to make way.
void Planner::displace_directory(const std::string& physical, const std::string& spelled, const fsops::Node& node,
                                 Ledger::Claim& claim) {
  if (node.type != Type::directory || was_made_as_a_parent(physical)) {
    claim = {.original = Known::none};
    return;
  }
  plan_.takeovers.push_back({Takeover::Record::backup, spelled, physical, true, claim.metadata});
  claim = {.original = Known::saved};
}

bool Planner::was_made_as_a_parent(const std::string& physical) const {
  return request_.ledger.directories.contains(physical);
}

// Records the original. Returns whether that is what the disk holds now.
bool Planner::take_over(const std::string& physical, const Entry& entry, const Comparison& found, bool is_replaced) {
  const bool is_unit_link = entry.role == Role::enablement || (entry.role == Role::mask && entry.type == Type::absent);
  if (is_unclaimed(entry) || (is_unit_link && !plan_.ledger.units.contains(entry.unit))) return false;
  auto& claim = plan_.ledger.claims[entry.path];
  if (is_unit_link) claim.unit = entry.unit;

  // A backup is never overwritten. With the previous config lost, a stamp shows that it owned this path.
  if (root_.inspect(paths::backup_of(entry.path))) {
    if (ledger_may_lag()) claim.original = Known::saved;
    return false;
  }
  const bool matches = found.findings.empty() || found.only_label_differs();
  // Only a config writes the keys' file, and keys that came back as its original could never be revoked.
  const bool has_configs_keys = accounts_.manages_all() && entry.role == Role::ssh_keys &&
                                found.node.type == Type::file && (!found.data_differs || was_provisioned());
  const bool laid_by_a_config = !request_.previous && (root_.inspect(paths::stamp_of(entry.path)) || has_configs_keys ||
                                                       (matches && was_provisioned()));
  if (laid_by_a_config) return false;

  const bool is_directory = found.node.type == Type::directory;
  if (!found.node || (is_directory ? was_made_as_a_parent(physical)
                                   : !entry.any_content && is_kept_out_of_image(entry.path, physical))) {
    claim.original = Known::none;
    if (entry.role == Role::file) plan_.takeovers.push_back({Takeover::Record::stamp, entry.path, physical});
  } else if (is_directory ? entry.type == Type::directory : entry.any_content && found.node.type == Type::file) {
    claim.original = Known::in_place;
    claim.metadata = found.node.metadata;
  } else {
    claim.original = Known::saved;
    claim.is_os_default = !is_unit_link && is_os_default(root_, entry.path, physical);
    plan_.takeovers.push_back({Takeover::Record::backup, entry.path, physical, is_replaced});
  }
  return true;
}

// An abandoned transaction may have saved or restored an original without recording it.
bool Planner::ledger_may_lag() const { return fsops::Transaction(root_, paths::own_directory).was_ever_abandoned(); }

bool Planner::was_provisioned() const { return root_.exists(paths::ignition_result); }

}  // namespace mcd::plan
