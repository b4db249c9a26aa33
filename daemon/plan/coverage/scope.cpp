#include "daemon/plan/coverage/scope.hpp"

#include <fmt/core.h>

#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

// What every path beneath `directory` starts with.
std::string prefix_beneath(const std::string& directory) { return directory == "/" ? directory : directory + "/"; }

bool has_any_within(const std::set<std::string>& paths, const std::string& directory) {
  const auto next = paths.lower_bound(prefix_beneath(directory));
  return paths.contains(directory) || (next != paths.end() && fsops::is_within(*next, directory));
}

// A repair overrides the drift policy for a path that is named, so a directory must stay a directory in any spelling.
std::string highest_within(const fsops::Root& root, std::string spelled, const std::string& directory) {
  while (spelled != "/" && fsops::is_within(root.resolve(fsops::parent_of(spelled), fsops::Follow::all), directory)) {
    spelled = fsops::parent_of(spelled);
  }
  return spelled;
}

// Returns whether an entry lands at `path` or beneath it.
bool add_other_spellings(const fsops::Root& root, const DesiredState& desired, const std::string& path, Scope& scope) {
  const auto is_managed = [&](const std::string& link) { return desired.contains(link); };
  const auto physical = root.resolve(path, fsops::Follow::all, is_managed);
  auto item = desired.find(physical);
  bool is_found = item != desired.end();
  if (is_found) scope.insert(item->second.path);
  for (item = desired.lower_bound(prefix_beneath(physical));
       item != desired.end() && fsops::is_within(item->first, physical); ++item) {
    is_found = true;
    if (!is_in(scope, item->second.path)) scope.insert(highest_within(root, item->second.path, physical));
  }
  return is_found;
}

}  // namespace

Scope scope_of(const fsops::Root& root, const Plan& validation, const std::vector<std::string>& paths) {
  std::set<std::string> managed;
  for (const auto& [physical, entry] : validation.desired) managed.insert(entry.path);
  Scope scope;
  for (const auto& path : paths) {
    const bool is_spelled_so = has_any_within(managed, path);
    if (is_spelled_so) scope.insert(path);
    if (add_other_spellings(root, validation.desired, path, scope) || is_spelled_so) continue;
    const auto dropins = path + ".d";
    throw std::runtime_error(
        fmt::format("{} does not manage {}{}", validation.target.config->name, text::quoted(path),
                    has_any_within(managed, dropins) ? ", only paths in " + text::quoted(dropins) : ""));
  }
  return scope;
}

bool is_in(const Scope& scope, const std::string& path) {
  for (auto above = path; !scope.contains(above); above = fsops::parent_of(above)) {
    if (above == "/") return false;
  }
  return true;
}

}  // namespace mcd::plan
