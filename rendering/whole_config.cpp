#include "rendering/whole_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "rendering/error.hpp"
#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

using Scope = MachineConfig::Scope;

// How many of one config's entries another has too, whatever they hold.
struct Overlap {
  std::size_t kept = 0;
  std::size_t lost = 0;

  void count(bool is_kept) { ++(is_kept ? kept : lost); }
  void count(const std::set<std::string_view>& from, const std::set<std::string_view>& to) {
    for (const std::string_view name : from) count(to.contains(name));
  }
};

std::set<std::string_view> paths_and_units(const MachineConfig& config) {
  std::set<std::string_view> names;
  for (const File& file : config.files) names.insert(file.path);
  for (const Directory& directory : config.directories) names.insert(directory.path);
  for (const Link& link : config.links) names.insert(link.path);
  for (const Unit& unit : config.units) names.insert(unit.name);
  return names;
}

// An argument with another value is the same entry.
std::set<std::string_view> os_entries(const OsSpec& os) {
  std::set<std::string_view> names(os.extensions.begin(), os.extensions.end());
  for (const std::string_view argument : os.kernel_arguments) names.insert(argument.substr(0, argument.find('=')));
  if (os.kernel_type != "default") names.insert("kernelType");
  return names;
}

bool has_login(const MachineConfig& config) {
  return std::ranges::any_of(config.users, [](const User& user) {
    return !user.ssh_keys.empty() || !user.password_hash.value_or("").empty();
  });
}

Overlap overlap_of(const MachineConfig& current, const MachineConfig& wanted) {
  Overlap overlap;
  overlap.count(paths_and_units(current), paths_and_units(wanted));
  if (has_login(current)) overlap.count(has_login(wanted));
  if (wanted.scope != Scope::whole) overlap.count(os_entries(current.os), os_entries(wanted.os));
  return overlap;
}

// "site" for "site-2", "site-v1.3", "site-b" and "site-3fa9c01".
std::string_view without_version(std::string_view name) {
  while (!name.empty()) {
    const std::size_t start = name.find_last_of("-._") + 1;
    const std::string_view last = name.substr(start);
    const bool is_number = last.find_first_not_of("0123456789abcdefv") == std::string_view::npos &&
                           last.find_first_of("0123456789") != std::string_view::npos;
    if (last.size() > 1 && !is_number) return name.substr(0, name.find_last_not_of("0123456789") + 1);
    name = name.substr(0, start == 0 ? 0 : start - 1);
  }
  return name;
}

bool is_named_as_a_version(const MachineConfig& current, const MachineConfig& wanted) {
  const std::string_view stem = without_version(wanted.name);
  // The agent gives these names itself, whatever the config is about.
  return stem == without_version(current.name) && stem != "ignition" && stem != "merged";
}

bool has_kubelet(const MachineConfig& config) {
  return std::ranges::any_of(config.units,
                             [](const Unit& unit) { return unit.name == "kubelet.service" && unit.size() != 0; });
}

// Null when nothing shows that.
const char* why_only_a_part(const MachineConfig& current, const MachineConfig& wanted, const Overlap& overlap) {
  if (wanted.scope == Scope::pointer && current.scope != Scope::pointer) {
    return "it points to other configs, which a rendered config cannot merge";
  }
  const bool keeps_most = overlap.kept > overlap.lost;
  if (wanted.scope == Scope::os_fields) {
    const bool has_only_os_fields = paths_and_units(current).empty() && !has_login(current);
    return has_only_os_fields && (current.name == wanted.name || keeps_most) ? nullptr : "it has no spec.config";
  }
  if (wanted.scope == Scope::fragment) {
    // Butane demands the label, so a machine's whole config may have it. A pool's names differ by as little as a digit.
    const bool is_new_version = current.name == wanted.name || (current.scope == Scope::fragment && keeps_most);
    return is_new_version ? nullptr : "it has a role label, and so is one of a pool's MachineConfigs";
  }
  const bool is_by_hand =
      !is_rendered(wanted) || wanted.controller_version.empty() > current.controller_version.empty();
  if (is_rendered(current) && is_by_hand && has_kubelet(current) && !has_kubelet(wanted)) {
    return "it lacks the kubelet's unit";
  }
  if (is_rendered(wanted) || is_named_as_a_version(current, wanted)) return nullptr;
  // To drop or rename one entry is an ordinary edit, however few there are.
  const bool is_small_edit = overlap.lost == 1 && has_login(current) <= has_login(wanted);
  return is_small_edit || overlap.kept >= overlap.lost ? nullptr : "it lacks most of the config that it would replace";
}

}  // namespace

bool is_rendered(const MachineConfig& config) {
  return config.scope == Scope::whole && (config.name.starts_with("rendered-") || !config.controller_version.empty());
}

void require_ignition(const MachineConfig& config) {
  if (config.scope != Scope::os_fields) return;
  throw ConfigError(escaped(config.source) + ": spec.config: is required in a rendered config");
}

void refuse_part_for_whole(const MachineConfig& current, const MachineConfig& wanted) {
  // A config that was not fetched may hold all that seems to be lost.
  if (std::ranges::count(wanted.unfetched, "", &Unfetched::path) != 0) return;
  const Overlap overlap = overlap_of(current, wanted);
  const char* why = overlap.lost == 0 ? nullptr : why_only_a_part(current, wanted, overlap);
  if (why == nullptr) return;
  throw ConfigError(fmt::format(
      "{}: is not a whole config: {}. In the place of {} it would remove {} of that config's entries. Give a fragment "
      "as --with PATH to merge it over that config, or pass --force to replace it",
      escaped(wanted.source), why, escaped(current.name), overlap.lost));
}

}  // namespace mcd::rendering
