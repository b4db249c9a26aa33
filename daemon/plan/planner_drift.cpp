#include <fmt/core.h>

#include "daemon/plan/coverage/scope.hpp"
#include "daemon/plan/image/image_secrets.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/planner.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {

bool Planner::is_baked(const std::string& path) {
  if (!baked_) baked_ = paths_baked_into_os(root_);
  return baked_->contains(path);
}

// The stamp or backup that the image's build made goes when the path leaves the image, and outlasts a hand edit.
bool Planner::has_left_image(const Ownership::Path& owned) const {
  const bool had_stamp = owned.claim.original == Known::none && owned.entry->role == Role::file;
  if (!fsops::is_within(owned.spelled, "/etc") || (!had_stamp && owned.claim.original != Known::saved)) return false;
  return root_.inspect(baked_config_path()) &&
         !root_.inspect(had_stamp ? paths::stamp_of(owned.spelled) : paths::backup_of(owned.spelled));
}

// ostree keeps a path in step with the image for as long as it is the same in both, whoever else wants it so.
void Planner::note_changes_by_image(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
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

bool Planner::is_in_scope(const Entry& entry) const {
  if (entry.role == Role::account_file) return accounts_.is_in_scope();
  return !request_.only() || is_in(*request_.only(), entry.path) ||
         (entry.role == Role::home && accounts_.is_repaired(entry.path));
}

// A hosted cluster has no ControllerConfig, so there only an update brings a new CA.
bool Planner::is_left_to_certificate_sync(const Entry& entry) const {
  return request_.in_cluster() && entry.path == paths::kubelet_ca && !root_.inspect(paths::hosted_config);
}

// Drift that the policy allows is left alone until the config changes that path.
bool Planner::leaves_alone(const Entry& entry, const Comparison& found, const Ownership::Path* owned) const {
  if (request_.only() && request_.only()->contains(entry.path)) return false;
  if (is_left_to_certificate_sync(entry)) return true;
  const Rule rule = plan_.rule_for(entry);
  if (rule == Rule::create_only) return static_cast<bool>(found.node);
  if (rule != Rule::warn && rule != Rule::ignore) return false;
  if (owned != nullptr && owned->entry) return same_entry(*owned->entry, entry);
  return request_.previous && same_content(request_.previous->config, request_.target.config);
}

// Nobody edited it, and whether the image or the config is right is for a person to say.
bool Planner::yields_to_image(const Entry& entry, const Comparison& found) {
  const auto* repair = std::get_if<intent::Repair>(&request_.intent);
  if (repair == nullptr || repair->image_changes != ImageChanges::spare) return false;
  if (repair->paths.contains(entry.path) || !is_from_image(found)) return false;
  if (came_from_cluster(request_.ledger, config_.name)) return false;
  plan_.warnings.push_back(fmt::format(
      "{0} is left as it is, since the OS image changed it. `mcd-agent apply --config {1}` follows the image, and "
      "`mcd-agent repair {2}` goes back to {3}",
      text::quoted(entry.path), baked_config_path(), text::shell_word(entry.path), config_.name));
  return true;
}

bool Planner::is_left_different(const Entry& entry, const Comparison& found, const Ownership::Path* owned) {
  if (!is_in_scope(entry)) return true;
  const bool is_allowed = leaves_alone(entry, found, owned);
  if (!is_allowed && !yields_to_image(entry, found)) return false;
  plan_.gaps.push_back({entry.path, is_allowed ? Gap::Reason::allowed : Gap::Reason::from_image});
  return true;
}

bool Planner::is_from_image(const Comparison& found) {
  return !found.findings.empty() && found.findings[0].is_from_image;
}

const Written& Planner::written() {
  if (!written_) written_ = load_written(root_);
  return *written_;
}

// Whether the node holds something at an owned path that neither the previous config nor the cluster put there.
bool Planner::was_edited(const std::string& physical, const Ownership::Path& owned, const fsops::Node& node) {
  if (!owned.claim.unit.empty()) return node.type != Type::link;
  if (owned.entry && owned.entry->any_content)
    return node.type != Type::file || node.size != owned.entry->text().size();
  if (owned.entry && !compare(root_, physical, *owned.entry).data_differs) return false;
  return !is_as_written(root_, written(), owned.spelled);
}

// Whether converging to `entry` destroys something that no config wrote, and that is not saved as an original.
bool Planner::destroys_edit(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
                            const Comparison& found) {
  if (!found.data_differs || is_from_image(found) || entry.role == Role::kernel_arguments) return false;
  if (entry.account_edit) return entry.account_edit->overwrites_edit;
  if (entry.role == Role::enablement && found.node.type == Type::link) return false;
  return owned == nullptr || was_edited(physical, *owned, found.node);
}

// Every change that replaces or removes `node` must say here what that holds, or the node is kept.
void Planner::displace(PathChange& change, const fsops::Node& node, bool is_edit) {
  change.overwrites_edit = is_edit;
  if (!is_edit || is_kept_out_of_image(change.entry.path, change.physical)) change.expendable = node;
}

// The build's own inputs still have the file, and a config may replace it for the very purpose of getting rid of it.
bool Planner::is_kept_out_of_image(const std::string& path, const std::string& physical) {
  if (!request_.is_os_image || !is_secret_of_image(root_, path, physical)) return false;
  plan_.warnings.push_back(fmt::format("{} holds a secret, so the image keeps no copy of it", text::quoted(path)));
  return true;
}

}  // namespace mcd::plan
