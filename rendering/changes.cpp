#include "rendering/changes.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "rendering/reconcile.hpp"

namespace mcd::rendering {
namespace {

using Names = std::set<std::string_view>;

template <typename Entry>
bool differ(const Entry& a, const Entry& b) {
  return a != b;
}

bool differ(const File& a, const File& b) {
  if (!a.redacted_length && !b.redacted_length) return a != b;
  return a.mode != b.mode || a.user != b.user || a.group != b.group;
}

template <typename Item>
bool texts_differ(const Item& a, const Item& b) {
  return a.redacted_length || b.redacted_length ? a.size() != b.size() : a.contents != b.contents;
}

bool differ(const Unit& a, const Unit& b) {
  const auto are_alike = [](const Dropin& x, const Dropin& y) { return x.name == y.name && !texts_differ(x, y); };
  return a.enabled != b.enabled || a.mask != b.mask || texts_differ(a, b) ||
         !std::ranges::equal(a.dropins, b.dropins, are_alike);
}

// Adds the name of each entry that is on one side only, or differs.
template <typename Entry>
void add_differing(const std::vector<Entry>& from, const std::vector<Entry>& to, std::string Entry::*name, Names& names,
                   ConfigDelta& delta) {
  std::map<std::string_view, const Entry*> unmatched;
  for (const Entry& entry : from) unmatched.emplace(entry.*name, &entry);
  for (const Entry& entry : to) {
    const auto old = unmatched.extract(entry.*name);
    if (!old.empty() && *old.mapped() == entry) continue;
    if (old.empty() || differ(*old.mapped(), entry)) {
      names.insert(entry.*name);
    } else {
      delta.others.insert(entry.*name);
    }
  }
  for (const auto& removed : unmatched) names.insert(removed.first);
}

std::string registries_in(const MachineConfig& config) {
  for (const File& file : config.files) {
    if (file.path == registries_conf) return file.content;
  }
  return {};
}

}  // namespace

bool ConfigDelta::has(Change::Subject subject, const std::string& name) const {
  const auto order = [](const Change& change) { return std::tie(change.subject, change.name); };
  return std::ranges::binary_search(changes, std::tie(std::as_const(subject), name), {}, order);
}

ConfigDelta delta_between(const MachineConfig& from, const MachineConfig& to) {
  using Subject = Change::Subject;
  ConfigDelta delta;
  std::vector<Change>& changes = delta.changes;
  const auto add = [&](Subject subject, std::string_view name) {
    changes.push_back({.subject = subject, .name = std::string(name)});
  };

  Names paths;
  add_differing(from.files, to.files, &File::path, paths, delta);
  add_differing(from.directories, to.directories, &Directory::path, paths, delta);
  add_differing(from.links, to.links, &Link::path, paths, delta);
  for (const std::string_view path : paths) {
    add(Subject::path, path);
    if (path != registries_conf) continue;
    changes.back().before = registries_in(from);
    changes.back().after = registries_in(to);
  }

  Names units;
  add_differing(from.units, to.units, &Unit::name, units, delta);
  for (const std::string_view unit : units) add(Subject::unit, unit);

  // Beyond core's keys and password, which have names of their own.
  const auto accounts_of = [](const MachineConfig& config) {
    auto sections = config.provisioning;
    std::erase_if(sections, [](const auto& section) { return !is_about_accounts(section.first); });
    return sections;
  };
  if (account_rule_for(&from, to) == AccountRule::any_account && accounts_of(from) != accounts_of(to))
    add(Subject::passwd, "accounts");
  if (from.core.password_hash != to.core.password_hash) add(Subject::passwd, "passwordHash");
  if (from.core.ssh_keys != to.core.ssh_keys) add(Subject::passwd, "sshAuthorizedKeys");

  if (from.os.extensions != to.os.extensions) add(Subject::os, "extensions");
  if (from.os.fips != to.os.fips) add(Subject::os, "fips");
  if (from.os.kernel_arguments != to.os.kernel_arguments || from.os.forbidden_arguments != to.os.forbidden_arguments) {
    add(Subject::os, "kernelArguments");
  }
  if (from.os.kernel_type != to.os.kernel_type) add(Subject::os, "kernelType");
  if (from.os.image != to.os.image && !to.os.image.empty()) add(Subject::os, "osImageURL");

  if (from.os.image != to.os.image && to.os.image.empty()) delta.others.insert("osImageURL");
  if (from.os.extensions_image != to.os.extensions_image) delta.others.insert("baseOSExtensionsContainerImage");
  for (const auto& [own, other] : {std::pair(&from, &to), std::pair(&to, &from)}) {
    for (const auto& [field, value] : own->provisioning) {
      const auto found = other->provisioning.find(field);
      if (found == other->provisioning.end() || found->second != value) delta.others.insert(field);
    }
  }
  return delta;
}

}  // namespace mcd::rendering
