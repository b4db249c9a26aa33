#include "daemon/drift/watched_paths.hpp"

#include "daemon/plan/paths.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "systemd/install.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::drift {
namespace {

bool holds_dependencies(std::string_view name) {
  return name.ends_with(".wants") || name.ends_with(".requires") || name.ends_with(".upholds");
}

// The unit's file or link, its directory of drop-ins, or those of an instance of it.
bool is_named_after(const std::set<std::string>& units, std::string_view name) {
  if (name.ends_with(".d")) name.remove_suffix(2);
  const auto unit = systemd::UnitName::parse(name);
  return unit && (units.contains(unit->text()) || (unit->is_instance() && units.contains(unit->template_text())));
}

}  // namespace

bool WatchedPaths::includes(const fsops::Root& root, const std::string& directory, const std::string& name,
                            bool is_new) const {
  const auto path = fsops::join(directory, name);
  if (paths.contains(path)) return true;
  const auto next = paths.lower_bound(path + "/");
  if (next != paths.end() && next->starts_with(path + "/")) return true;
  if (!paths.contains(directory + "/")) return false;
  if (holds_dependencies(name) || is_named_after(units, name)) return true;
  // A link with any unit's name enables the unit that it leads to.
  if (!is_new || !systemd::UnitName::parse(name)) return false;
  try {
    return is_named_after(units, fsops::name_of(root.resolve(path, fsops::Follow::all)));
  } catch (const fsops::Error&) {
    return true;  // The validation will tell.
  }
}

std::vector<std::string> WatchedPaths::beneath(const std::string& directory) const {
  const auto prefix = directory + "/";
  std::vector<std::string> found;
  for (auto path = paths.lower_bound(prefix); path != paths.end() && path->starts_with(prefix); ++path) {
    if (!path->ends_with('/')) found.push_back(*path);
  }
  return found;
}

std::set<std::string> WatchedPaths::parents() const {
  std::set<std::string> found;
  for (auto path : paths) {
    while (path != "/" && found.insert(fsops::parent_of(path)).second) path = fsops::parent_of(path);
  }
  return found;
}

WatchedPaths paths_to_watch(const fsops::Root& root, const plan::Plan& validation, std::set<std::string> records) {
  WatchedPaths watched{.units = validation.consulted_units};
  auto spelled = std::move(records);
  for (const auto& [physical, entry] : validation.desired) {
    const bool is_ignored = validation.drift_policy.rule_for(entry.path) == plan::DriftPolicy::Rule::ignore;
    if (is_ignored || paths::is_rotated(entry.path)) continue;
    watched.paths.insert(physical);
    if (entry.type == fsops::Type::directory) watched.directories.insert(physical);
    // A link on the way, such as /usr/local, can change too.
    for (auto above = fsops::parent_of(entry.path); physical != entry.path && above != "/";
         above = fsops::parent_of(above)) {
      spelled.insert(above);
    }
  }
  // A unit that should be disabled can be enabled under any target.
  const auto units = root.resolve(systemd::config_directory, fsops::Follow::all);
  watched.paths.insert(units + "/");
  for (const auto& name : root.list(units)) {
    if (holds_dependencies(name)) watched.paths.insert(fsops::join(units, name) + "/");
  }
  for (const auto& path : spelled) {
    try {
      watched.paths.insert(root.resolve(path));
    } catch (const fsops::Error& error) {
      // It lies beyond a link that is not followed, and that link is watched.
      if (error.code() != ELOOP) throw;
    }
  }
  return watched;
}

}  // namespace mcd::drift
