#include "daemon/plan/planner.hpp"

#include <fmt/core.h>

#include "daemon/plan/accounts/stray_keys.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/unit_links.hpp"
#include "fsops/error.hpp"

namespace mcd::plan {

Planner::Planner(const fsops::Root& root, const PlanRequest& request)
    : root_(root),
      request_(request),
      config_(*request.target.config),
      resolver_(root),
      accounts_(root, request),
      owned_(resolver_, request, &accounts_) {}

Plan Planner::run() {
  plan_.target = request_.target;
  plan_.previous = request_.previous;
  plan_.by = request_.in_cluster() ? Initiator::daemon : Initiator::command;
  plan_.is_os_image = request_.is_os_image;
  plan_.drift_policy = request_.drift_policy;
  plan_.ledger = {.config = config_.name, .directories = request_.ledger.directories};
  plan_.ledger.is_from_cluster =
      request_.in_cluster() || (plan_.keeps_config() && came_from_cluster(request_.ledger, config_.name));
  if (!request_.previous && was_provisioned()) plan_.provisioned_os.kernel_arguments = config_.ignitions_arguments;
  load_labels();
  want_entries();
  want_accounts();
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
  for (const auto& [physical, entry] : appended_account_files_) edit_accounts_beside_append(physical, entry);
  revoke_keys();
  for (const auto& path : links.stale) remove_unless_managed(path);
  for (auto& [physical, change] : changes_) plan_.changes.push_back(std::move(change));
  return std::move(plan_);
}

// A policy that cannot be read must not fail a validation.
void Planner::load_labels() {
  try {
    labels_.emplace(root_);
  } catch (const fsops::Error& error) {
    plan_.warnings.push_back(fmt::format("SELinux labels are not checked: {}", error.what()));
    plan_.gaps.push_back({"", Gap::Reason::unreadable, "labels"});
  }
}

// Parents come first, except where two spellings meet: /usr/local/a/b sorts before /var/usrlocal/a. If that led
// through a link which the config replaces, it starts again.
void Planner::want_entries() {
  const auto entries = entries_of(request_.target.config, root_, accounts_);
  for (bool is_stable = false; !is_stable;) {
    plan_.desired.clear();
    plan_.flaws = {};
    followed_links_.clear();
    for (const auto& entry : entries) want(entry);
    is_stable = true;
    for (const auto& link : followed_links_) {
      if (plan_.desired.contains(link) && replaced_links_.insert(link).second) is_stable = false;
    }
  }
}

void Planner::want(Entry entry) {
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
    add_collision(config_, physical, other->second, entry, plan_.flaws);
  }
}

void Planner::want_accounts() {
  for (auto& entry : accounts_.unclaimed_entries()) {
    const auto physical = entry.account_edit ? root_.resolve(entry.path, fsops::Follow::all) : "";
    const auto wanted = plan_.desired.find(physical);
    const auto owned = owned_.paths.find(physical);
    const bool is_appended_to = wanted != plan_.desired.end() ? wanted->second.any_content
                                                              : owned != owned_.paths.end() && owned->second.entry &&
                                                                    owned->second.entry->any_content;
    if (is_appended_to) {
      appended_account_files_.emplace(physical, std::move(entry));
    } else {
      want(std::move(entry));
    }
  }
  accounts_.report_to(plan_);
}

void Planner::judge_flaws() {
  add_flaws(root_, config_, plan_.desired, plan_.flaws);
  const auto* previous = request_.previous ? request_.previous->config.get() : nullptr;
  if (!request_.goes_back()) refuse_new_flaws(plan_.flaws.all, previous, config_);
  warn_of(plan_.flaws, plan_.warnings);
}

// The file is never claimed: once the image has booted, /usr is read-only, and the boot entry has the arguments.
void Planner::want_kernel_arguments() {
  if (!request_.is_os_image || (request_.is_additive() && config_.os.kernel_arguments.empty())) return;
  if (auto entry = baked_arguments_entry(root_, config_.os)) want(std::move(*entry));
}

// On the way back, the keys that go are ones that the node has only just got.
void Planner::revoke_keys() {
  if (!request_.previous || request_.is_additive() || request_.goes_back()) return;
  const auto before = accounts_.homes_of(*request_.previous->config);
  for (const auto& change : revoke_stray_keys(root_, before, accounts_.homes_of(config_), plan_)) {
    changes_.emplace(change.physical, change);
  }
}

void Planner::remove_unless_managed(const std::string& link) {
  const auto physical = root_.resolve(link);
  if (plan_.desired.contains(physical) || owned_.paths.contains(physical)) return;
  PathChange change{Verb::remove, physical, {.path = link, .role = Role::enablement}};
  displace(change, root_.inspect_physical(physical), false);
  changes_.emplace(physical, std::move(change));
}

void Planner::claim_units() {
  if (request_.is_additive()) plan_.ledger.units = owned_.claimed_units;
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

}  // namespace mcd::plan
