#include "daemon/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/plan/account_plan.hpp"
#include "daemon/plan/appended.hpp"
#include "daemon/plan/image_secrets.hpp"
#include "daemon/plan/os_image.hpp"
#include "daemon/plan/ownership.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/scope.hpp"
#include "daemon/plan/stray_keys.hpp"
#include "daemon/plan/unit_links.hpp"
#include "daemon/plan/written.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "fsops/transaction.hpp"

namespace mcd::plan {
namespace {

using fsops::Type;
using Known = Ledger::Claim::Original;
using Rule = DriftPolicy::Rule;
using Verb = PathChange::Verb;

bool is_of_accounts(const Entry& entry) { return entry.role == Role::account_file || entry.role == Role::home; }
bool is_unclaimed(const Entry& entry) { return is_of_accounts(entry) || entry.role == Role::kernel_arguments; }

class Planner {
 public:
  Planner(const fsops::Root& root, const PlanRequest& request)
      : root_(root),
        request_(request),
        config_(*request.target.config),
        resolver_(root),
        accounts_(root, request),
        owned_(resolver_, request, &accounts_) {}

  Plan run() {
    plan_.target = request_.target;
    plan_.previous = request_.previous;
    plan_.in_cluster = request_.in_cluster;
    plan_.is_os_image = request_.is_os_image;
    plan_.drift_policy = request_.drift_policy;
    plan_.ledger = {.config = config_.name, .directories = request_.ledger.directories};
    plan_.ledger.is_from_cluster =
        request_.in_cluster || (plan_.keeps_config() && came_from_cluster(request_.ledger, config_.name));
    if (!request_.previous && was_provisioned()) plan_.provisioned_os.kernel_arguments = config_.ignitions_arguments;
    load_labels();
    want_entries();
    for (auto& entry : accounts_.unclaimed_entries()) want(std::move(entry));
    accounts_.report_to(plan_);
    want_kernel_arguments();
    claim_units();
    find_originals();
    auto links = plan_unit_links(root_, request_, owned_, plan_.desired, restored_, plan_.warnings);
    for (auto& entry : links.entries) want(std::move(entry));
    plan_.consulted_units = std::move(links.consulted_units);
    plan_.gaps.insert(plan_.gaps.end(), links.gaps.begin(), links.gaps.end());
    for (const auto& unit : links.left_to_staging) plan_.ledger.units.erase(unit);
    mark_checked_enablement(root_, config_, plan_.desired);
    judge_flaws();

    // Hard links come last: one must follow its target to the new file.
    for (const bool hard : {false, true}) {
      for (const auto& [physical, entry] : plan_.desired) {
        if (entry.hard_link == hard) converge(physical, entry);
      }
    }
    for (const auto& [physical, path] : owned_.paths) {
      if (!plan_.desired.contains(physical)) let_go(physical, path);
    }
    revoke_keys();
    for (const auto& path : links.stale) remove_unless_managed(path);
    for (auto& [physical, change] : changes_) plan_.changes.push_back(std::move(change));
    return std::move(plan_);
  }

 private:
  // A policy that cannot be read must not fail a validation.
  void load_labels() {
    try {
      labels_.emplace(root_);
    } catch (const fsops::Error& error) {
      plan_.warnings.push_back(fmt::format("SELinux labels are not checked: {}", error.what()));
      plan_.gaps.push_back({"", Gap::Reason::unreadable, "labels"});
    }
  }

  // Parents come first, except where two spellings meet: /usr/local/a/b sorts before /var/usrlocal/a. If that led
  // through a link which the config replaces, it starts again.
  void want_entries() {
    const auto entries = entries_of(request_.target.config, root_, accounts_);
    for (bool is_stable = false; !is_stable;) {
      plan_.desired.clear();
      plan_.flaws.clear();
      followed_links_.clear();
      for (const auto& entry : entries) want(entry);
      is_stable = true;
      for (const auto& link : followed_links_) {
        if (plan_.desired.contains(link) && replaced_links_.insert(link).second) is_stable = false;
      }
    }
  }

  void want(Entry entry) {
    const auto is_managed = [&](const std::string& link) {
      if (plan_.desired.contains(link) || owned_.paths.contains(link) || replaced_links_.contains(link)) return true;
      followed_links_.insert(link);
      return false;
    };
    const auto physical = resolver_.physical_path(entry, is_managed);
    const auto other = plan_.desired.find(physical);
    if (other == plan_.desired.end()) {
      plan_.desired.emplace(physical, std::move(entry));
    } else if (entry.role == Role::home) {
      // The config's own entry wins, and the home supplies what that leaves open.
      if (other->second.type == entry.type) other->second.metadata = other->second.metadata_over(entry.metadata);
    } else if (other->second.is_implied && entry.type == Type::directory) {
      other->second = std::move(entry);
    } else if (entry.role != Role::enablement && !(entry.is_implied && other->second.type == Type::directory)) {
      plan_.flaws.push_back(collision(config_, physical, other->second, entry, same_entry(other->second, entry)));
    }
  }

  void judge_flaws() {
    add_flaws(root_, config_, plan_.desired, plan_.flaws);
    const auto* previous = request_.previous ? request_.previous->config.get() : nullptr;
    if (!request_.goes_back) refuse_new_flaws(plan_.flaws, previous, config_);
    for (const Flaw& flaw : plan_.flaws) {
      plan_.warnings.push_back(flaw.message + "; " + flaw.consequence);
      if (!flaw.unwritable.empty()) unwritable_.insert(flaw.unwritable);
    }
  }

  // The file is never claimed: once the image has booted, /usr is read-only, and the boot entry has the arguments.
  void want_kernel_arguments() {
    if (!request_.is_os_image || (request_.additive && config_.os.kernel_arguments.empty())) return;
    if (auto entry = baked_arguments_entry(root_, config_.os)) want(std::move(*entry));
  }

  // On the way back, the keys that go are ones that the node has only just got.
  void revoke_keys() {
    if (!request_.previous || request_.additive || request_.goes_back) return;
    const auto before = accounts_.homes_of(*request_.previous->config);
    for (const auto& change : revoke_stray_keys(root_, before, accounts_.homes_of(config_), plan_)) {
      changes_.emplace(change.physical, change);
    }
  }

  void remove_unless_managed(const std::string& link) {
    const auto physical = root_.resolve(link);
    if (plan_.desired.contains(physical) || owned_.paths.contains(physical)) return;
    PathChange change{Verb::remove, physical, {.path = link, .role = Role::enablement}};
    displace(change, root_.inspect_physical(physical), false);
    changes_.emplace(physical, std::move(change));
  }

  void claim_units() {
    if (request_.additive) plan_.ledger.units = owned_.claimed_units;
    // Ignition has linked the first config's units, and recorded nothing of what their links were.
    if (!request_.previous && was_provisioned()) return;
    std::set<std::string> before;
    if (request_.previous) {
      for (const auto& unit : request_.previous->config->units) before.insert(unit.name);
    }
    for (const auto& unit : config_.units) {
      if (owned_.claimed_units.contains(unit.name) || !before.contains(unit.name)) plan_.ledger.units.insert(unit.name);
    }
  }

  bool is_baked(const std::string& path) {
    if (!baked_) baked_ = paths_baked_into_os(root_);
    return baked_->contains(path);
  }

  // The stamp or backup that the image's build made goes when the path leaves the image, and outlasts a hand edit.
  bool has_left_image(const Ownership::Path& owned) const {
    const bool had_stamp = owned.claim.original == Known::none && owned.entry->role == Role::file;
    if (!fsops::is_within(owned.spelled, "/etc") || (!had_stamp && owned.claim.original != Known::saved)) return false;
    return root_.inspect(baked_config_path()) &&
           !root_.inspect(had_stamp ? paths::stamp_of(owned.spelled) : paths::backup_of(owned.spelled));
  }

  // ostree keeps a path in step with the image for as long as it is the same in both, whoever else wants it so.
  void note_changes_by_image(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
                             Comparison& found) {
    const bool was_wanted_so = owned != nullptr && owned->entry && same_entry(*owned->entry, entry);
    if (found.findings.empty() || found.only_label_differs() || !was_wanted_so) return;
    const bool is_as_shipped =
        found.node ? is_os_default(root_, entry.path, physical) : !root_.inspect("/usr" + entry.path);
    if (!is_as_shipped || !(is_baked(entry.path) ? static_cast<bool>(found.node) : has_left_image(*owned))) return;
    for (auto& finding : found.findings) {
      finding.is_from_image = true;
      finding.message += "; the OS image brought this change";
    }
  }

  void find_originals() {
    for (const auto& [physical, path] : owned_.paths) {
      const bool stays = plan_.desired.contains(physical) || plan_.ledger.units.contains(path.claim.unit);
      if (stays || request_.only || request_.additive) continue;
      restored_[physical] = find_original(root_, path.spelled, path.claim, is_baked(path.spelled));
    }
  }

  bool is_in_scope(const Entry& entry) const {
    if (entry.role == Role::account_file) return accounts_.is_in_scope();
    return !request_.only || is_in(*request_.only, entry.path) ||
           (entry.role == Role::home && accounts_.is_repaired(entry.path));
  }

  // A hosted cluster has no ControllerConfig, so there only an update brings a new CA.
  bool is_left_to_certificate_sync(const Entry& entry) const {
    return request_.in_cluster && entry.path == paths::kubelet_ca && !root_.inspect(paths::hosted_config);
  }

  // Drift that the policy allows is left alone until the config changes that path.
  bool leaves_alone(const Entry& entry, const Comparison& found, const Ownership::Path* owned) const {
    if (request_.only && request_.only->contains(entry.path)) return false;
    if (is_left_to_certificate_sync(entry)) return true;
    const Rule rule = plan_.rule_for(entry);
    if (rule == Rule::create_only) return static_cast<bool>(found.node);
    if (rule != Rule::warn && rule != Rule::ignore) return false;
    if (owned != nullptr && owned->entry) return same_entry(*owned->entry, entry);
    return request_.previous && same_content(request_.previous->config, request_.target.config);
  }

  // Nobody edited it, and whether the image or the config is right is for a person to say.
  bool yields_to_image(const Entry& entry, const Comparison& found) {
    if (!request_.spares_image_changes || request_.only->contains(entry.path) || !is_from_image(found)) return false;
    if (came_from_cluster(request_.ledger, config_.name)) return false;
    plan_.warnings.push_back(fmt::format(
        "{0} is left as it is, since the OS image changed it. `mcd-agent apply --config {1}` follows the image, and "
        "`mcd-agent repair {2}` goes back to {3}",
        text::quoted(entry.path), baked_config_path(), text::shell_word(entry.path), config_.name));
    return true;
  }

  bool is_left_different(const Entry& entry, const Comparison& found, const Ownership::Path* owned) {
    if (!is_in_scope(entry)) return true;
    const bool is_allowed = leaves_alone(entry, found, owned);
    if (!is_allowed && !yields_to_image(entry, found)) return false;
    plan_.gaps.push_back({entry.path, is_allowed ? Gap::Reason::allowed : Gap::Reason::from_image});
    return true;
  }

  static bool is_from_image(const Comparison& found) {
    return !found.findings.empty() && found.findings[0].is_from_image;
  }

  const Written& written() {
    if (!written_) written_ = load_written(root_);
    return *written_;
  }

  // Whether the node holds something at an owned path that neither the previous config nor the cluster put there.
  bool was_edited(const std::string& physical, const Ownership::Path& owned, const fsops::Node& node) {
    if (!owned.claim.unit.empty()) return node.type != Type::link;
    if (owned.entry && owned.entry->any_content)
      return node.type != Type::file || node.size != owned.entry->text().size();
    if (owned.entry && !compare(root_, physical, *owned.entry).data_differs) return false;
    return !is_as_written(root_, written(), owned.spelled);
  }

  // Whether converging to `entry` destroys something that no config wrote, and that is not saved as an original.
  bool destroys_edit(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
                     const Comparison& found) {
    if (!found.data_differs || is_from_image(found) || entry.role == Role::kernel_arguments) return false;
    if (entry.account_edit) return entry.account_edit->overwrites_edit;
    if (entry.role == Role::enablement && found.node.type == Type::link) return false;
    return owned == nullptr || was_edited(physical, *owned, found.node);
  }

  // Every change that replaces or removes `node` must say here what that holds, or the node is kept.
  void displace(PathChange& change, const fsops::Node& node, bool is_edit) {
    change.overwrites_edit = is_edit;
    if (!is_edit || is_kept_out_of_image(change.entry.path, change.physical)) change.expendable = node;
  }

  // The build's own inputs still have the file, and a config may replace it for the very purpose of getting rid of it.
  bool is_kept_out_of_image(const std::string& path, const std::string& physical) {
    if (!request_.is_os_image || !is_secret_of_image(root_, path, physical)) return false;
    plan_.warnings.push_back(fmt::format("{} holds a secret, so the image keeps no copy of it", text::quoted(path)));
    return true;
  }

  // Where it will be: a symbolic link that this plan replaces or gives up is not followed.
  std::string target_of_hard_link(const Entry& entry) const {
    return root_.resolve(entry.text(), fsops::Follow::parents,
                         [&](const std::string& path) { return changes_.contains(path) || restored_.contains(path); });
  }

  static bool holds_a_configs_content(const Entry& entry) {
    return entry.type == Type::file && !entry.any_content && !entry.hard_link;
  }

  // Content that the previous config put there is not the node's to keep, so the original's comes back. That is then in
  // place, and needs no backup.
  void converge_to_original_content(const std::string& physical, Entry entry, const Ownership::Path& owned) {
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
  static bool was_emptied(const Ledger::Claim& claim, const fsops::Node& node, const fsops::Node& original) {
    return claim.original != Known::in_place && node.type == Type::file && node.size == 0 && original &&
           (original.type != Type::file || original.size != 0);
  }

  // Of a file that is there, and whose content is the node's own. Unset if neither config appends to it.
  std::optional<std::string> content_with(std::string_view appended, const std::string& physical,
                                          const Ownership::Path* owned) const {
    // With no previous entry to tell, the same text may be there from an earlier apply, or from Ignition.
    const bool may_be_there = owned != nullptr || (!request_.previous && was_provisioned());
    const auto before = owned != nullptr && owned->entry ? (owned->entry->any_content ? owned->entry->text() : "")
                        : may_be_there                   ? appended
                                                         : "";
    if (before.empty() && appended.empty()) return std::nullopt;
    return with_appended(root_.read(physical).value_or(""), before, appended);
  }

  // The file's content was the node's own until now, so that is its original, with the mode that it first had.
  bool save_kept_content(const std::string& physical, const Ownership::Path& owned, fsops::Node node) {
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

  void spare_backup_if_same(const std::string& spelled, const std::string& physical) {
    if (have_same_data(root_, root_.resolve(paths::backup_of(spelled)), physical)) {
      plan_.expendable_backups.insert(spelled);
    }
  }

  void converge(const std::string& physical, const Entry& entry) {
    const auto known = owned_.paths.find(physical);
    const auto* owned = known != owned_.paths.end() ? &known->second : nullptr;
    if (entry.any_content && owned != nullptr && owned->entry && holds_a_configs_content(*owned->entry)) {
      return converge_to_original_content(physical, entry, *owned);
    }
    if (unwritable_.contains(physical)) {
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
  void note_os_default(const std::string& spelled, Ledger::Claim& claim) const {
    if (claim.is_os_default || claim.original == Known::none || !claim.unit.empty()) return;
    claim.is_os_default = is_os_default(root_, spelled, root_.resolve(paths::backup_of(spelled)));
  }

  // The original was a directory that stayed in place, and now it has to make way.
  void displace_directory(const std::string& physical, const std::string& spelled, const fsops::Node& node,
                          Ledger::Claim& claim) {
    if (node.type != Type::directory || was_made_as_a_parent(physical)) {
      claim = {.original = Known::none};
      return;
    }
    plan_.takeovers.push_back({Takeover::Record::backup, spelled, physical, true, claim.metadata});
    claim = {.original = Known::saved};
  }

  bool was_made_as_a_parent(const std::string& physical) const {
    return request_.ledger.directories.contains(physical);
  }

  // Records the original. Returns whether that is what the disk holds now.
  bool take_over(const std::string& physical, const Entry& entry, const Comparison& found, bool is_replaced) {
    const bool is_unit_link =
        entry.role == Role::enablement || (entry.role == Role::mask && entry.type == Type::absent);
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
    const bool laid_by_a_config = !request_.previous && (root_.inspect(paths::stamp_of(entry.path)) ||
                                                         has_configs_keys || (matches && was_provisioned()));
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
  bool ledger_may_lag() const { return fsops::Transaction(root_, paths::own_directory).was_ever_abandoned(); }

  bool was_provisioned() const { return root_.exists(paths::ignition_result); }

  // The daemon goes on writing what the ControllerConfig has, whether or not a config has that path too.
  bool outlasts_config(const std::string& path) {
    const bool is_certificate = paths::is_rotated(path) || fsops::is_within(path, paths::registry_cas);
    return (request_.in_cluster && paths::outlasts_config(path)) || (is_certificate && written().contains(path));
  }

  // The content was never the config's, so it stays, and only the mode and the owner go back, and what it appended
  // goes. Returns false if that leaves a file empty which was made or emptied for the config.
  bool leave_content(const Ownership::Path& owned, const fsops::Node& node, const fsops::Node& source,
                     PathChange change) {
    const bool is_in_place = owned.claim.original == Known::in_place;
    const auto content = content_with("", change.physical, &owned);
    const fsops::Node rest{.type = Type::file, .size = content ? content->size() : node.size};
    if (rest.size == 0 && !is_in_place && (!source || was_emptied(owned.claim, rest, source))) return false;
    spare_backup_if_same(owned.spelled, change.physical);
    change.entry.metadata = is_in_place                 ? owned.claim.metadata
                            : source.type == Type::file ? source.metadata
                                                        : node.metadata;
    change.in_place = rest.size == node.size;
    if (change.in_place && change.entry.metadata == node.metadata) return true;
    change.original = {};
    if (!change.in_place) {
      change.verb = Verb::change;
      change.entry.data = make_data(*content);
      displace(change, node, false);
    }
    changes_[change.physical] = change;
    return true;
  }

  void let_go(const std::string& physical, const Ownership::Path& owned) {
    const auto restored = restored_.find(physical);
    if (restored == restored_.end()) {
      plan_.ledger.claims[owned.spelled] = owned.claim;
      return;
    }
    plan_.given_up.push_back(owned.spelled);
    const Original& original = restored->second;
    if (original.backup == Original::Backup::outdated_default) plan_.expendable_backups.insert(owned.spelled);
    if (outlasts_config(owned.spelled)) {
      plan_.gaps.push_back({owned.spelled, Gap::Reason::outlasts_config});
      return;
    }

    const auto node = root_.inspect_physical(physical);
    PathChange change{.verb = Verb::restore, .physical = physical, .original = original};
    change.entry = owned.entry.value_or(Entry{.path = owned.spelled, .unit = owned.claim.unit});
    if (!owned.claim.unit.empty()) change.entry.role = Role::enablement;
    if (original.backup == Original::Backup::untrusted) {
      plan_.warnings.push_back(
          fmt::format("dropping the backup {}: the OS does not ship {}, so the backup is an older config's content",
                      paths::backup_of(owned.spelled), owned.spelled));
    }

    const auto source = original.source.empty() ? fsops::Node() : root_.inspect_physical(original.source);
    const bool is_in_place = owned.claim.original == Known::in_place;
    if (change.entry.any_content && node.type == Type::file && leave_content(owned, node, source, change)) return;
    if (node.type == Type::directory && (!source || source.type == Type::directory)) {
      // Others may keep files in it by now, so it goes only when it is empty.
      if (owned.claim.original == Known::none) plan_.ledger.directories.insert(physical);
      const bool is_saved = source && owned.claim.original == Known::saved;
      change.entry.metadata = is_saved ? source.metadata : owned.claim.metadata;
      if ((!is_saved && !is_in_place) || change.entry.any_content || node.metadata == change.entry.metadata) return;
      change.original = {};
      change.in_place = true;
    } else if (is_in_place && change.entry.type != Type::directory) {
      return;  // Whatever stands for that file now is not the config's.
    } else if (!source) {
      if (!node || is_in_place || change.entry.type == Type::directory) return;
      if (owned.claim.original != Known::none && ledger_may_lag() && was_edited(physical, owned, node)) return;
      change.verb = Verb::remove;
    } else if (node.type == Type::link && node.target == source.target && node.metadata == source.metadata) {
      return spare_backup_if_same(owned.spelled, physical);
    }
    if (node && node.type != Type::directory) displace(change, node, was_edited(physical, owned, node));
    changes_[physical] = std::move(change);
  }

  const fsops::Root& root_;
  const PlanRequest& request_;
  const rendering::MachineConfig& config_;
  Resolver resolver_;
  const AccountPlan accounts_;
  const Ownership owned_;
  LastDirectory last_directory_;
  std::optional<fsops::Labels> labels_;
  std::set<std::string> followed_links_;
  std::set<std::string> replaced_links_;
  std::set<std::string> unwritable_;
  std::optional<std::set<std::string>> baked_;  // Most plans need not read it.
  std::optional<Written> written_;
  std::map<std::string, Original> restored_;
  std::map<std::string, PathChange> changes_;
  Plan plan_;
};

}  // namespace

std::string_view to_string(PathChange::Verb verb) {
  constexpr std::array names{"create", "change", "restore", "delete"};
  return names.at(static_cast<std::size_t>(verb));
}

Rule Plan::rule_for(const Entry& entry) const {
  return paths::is_rotated(entry.path) ? Rule::ignore : drift_policy.rule_for(entry.path);
}

void Plan::report(const Entry& entry, const Comparison& found) {
  const Rule rule = rule_for(entry);
  if (rule == Rule::ignore || (rule == Rule::create_only && found.node)) return;
  for (auto finding : found.findings) {
    if (rule == Rule::warn) finding.severity = Finding::Severity::warn;
    if (rule == Rule::repair) finding.severity = Finding::Severity::repair;
    findings.push_back(std::move(finding));
  }
}

Plan plan_paths(const fsops::Root& root, const PlanRequest& request) { return Planner(root, request).run(); }

}  // namespace mcd::plan
