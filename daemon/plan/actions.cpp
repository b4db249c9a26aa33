// What a plan's changes ask of the running system.
#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

using rendering::Change;
using Subject = Change::Subject;

Change change_on_disk(const fsops::Root& root, const PathChange& change) {
  const Entry& entry = change.entry;
  if (!entry.unit.empty()) return {Subject::unit, entry.unit};
  if (entry.role == Role::ssh_keys) return {Subject::passwd, "sshAuthorizedKeys"};
  if (entry.role == Role::account_file) {
    return {Subject::passwd, entry.account_edit->is_only_passwords ? "passwordHash" : "accounts"};
  }
  if (entry.role == Role::kernel_arguments) return {Subject::os, "kernelArguments"};
  if (entry.path != rendering::registries_conf && !is_sysctl_file(entry.path)) return {Subject::path, entry.path};
  const auto content_at = [&](const std::string& physical) {
    const bool is_file = !physical.empty() && root.inspect_physical(physical).type == fsops::Type::file;
    return is_file ? root.read(physical).value_or("") : "";
  };
  const bool leaves = change.verb == PathChange::Verb::restore || change.verb == PathChange::Verb::remove;
  // A new file in sysctl.d hides the OS's file of that name.
  const bool may_hide = change.verb == PathChange::Verb::create && is_sysctl_file(entry.path);
  return {Subject::path, entry.path,
          content_at(may_hide ? root.resolve("/usr/lib/sysctl.d/" + fsops::name_of(entry.path), fsops::Follow::all)
                              : change.physical),
          leaves ? content_at(change.original.source) : std::string(entry.text())};
}

}  // namespace

std::vector<Change> changes_on_disk(const fsops::Root& root, const Plan& plan) {
  std::vector<Change> changes;
  for (const auto& change : plan.changes) {
    if (change.relabel == PathChange::Relabel::only) continue;
    // A home directory is made only for the sake of its user or the keys.
    if (change.entry.path != "/home/core" && change.entry.role != Role::home)
      changes.push_back(change_on_disk(root, change));
  }
  return changes;
}

std::vector<rendering::Action> actions_after(const std::vector<Change>& changes,
                                             const rendering::DisruptionPolicy& policy) {
  auto with_own = policy;
  for (const std::string& path :
       {paths::settings, paths::health_checks, paths::hooks, std::string(paths::disruption_policy)}) {
    with_own.paths.try_emplace(path, std::vector{rendering::Action()});
  }
  return rendering::actions_for(changes, with_own);
}

}  // namespace mcd::plan
