#include <fmt/core.h>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/planner.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {

void Planner::find_originals() {
  for (const auto& [physical, path] : owned_.paths) {
    const bool stays = plan_.desired.contains(physical) || plan_.ledger.units.contains(path.claim.unit);
    if (stays || request_.only() || request_.is_additive()) continue;
    restored_[physical] = find_original(root_, path.spelled, path.claim, is_baked(path.spelled));
  }
}

// The daemon goes on writing what the ControllerConfig has, whether or not a config has that path too.
bool Planner::outlasts_config(const std::string& path) {
  const bool is_certificate = paths::is_rotated(path) || fsops::is_within(path, paths::registry_cas);
  return (request_.in_cluster() && paths::outlasts_config(path)) || (is_certificate && written().contains(path));
}

// The content was never the config's, so it stays, and only the mode and the owner go back, and what it appended
// goes. Returns false if that leaves a file empty which was made or emptied for the config.
bool Planner::leave_content(const Ownership::Path& owned, const fsops::Node& node, const fsops::Node& source,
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

void Planner::let_go(const std::string& physical, const Ownership::Path& owned) {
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

}  // namespace mcd::plan
