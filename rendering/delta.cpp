#include "rendering/delta.hpp"

#include <algorithm>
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
      delta.undecided.insert(entry.*name);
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

Setting flag_setting(std::optional<bool> flag) { return {!flag ? "" : *flag ? "true" : "false"}; }

Setting list_setting(const std::vector<std::string>& items) {
  Setting setting{.items = items};
  for (const auto& item : items) setting.value += (&item == items.data() ? "" : " ") + item;
  return setting;
}

// Of the units, only those that are named.
std::map<std::string, Setting> settings_of(const MachineConfig& config, const Names& units) {
  std::map<std::string, Setting> settings{
      {"osImageURL", {config.os.image}},
      {"baseOSExtensionsContainerImage", {config.os.extensions_image}},
      {"kernelArguments", list_setting(config.os.kernel_arguments)},
      {"kernelArguments.shouldNotExist", list_setting(config.os.forbidden_arguments)},
      {"kernelType", {config.os.kernel_type}},
      {"extensions", list_setting(config.os.extensions)},
      {"fips", flag_setting(config.os.fips)},
      {"passwordHash", {config.core.password_hash.value_or("")}}};
  for (const Unit& unit : config.units) {
    if (!units.contains(unit.name)) continue;
    settings["units." + unit.name + ".enabled"] = flag_setting(unit.enabled);
    settings["units." + unit.name + ".mask"] = flag_setting(unit.mask);
  }
  for (const auto& [field, value] : config.provisioning) settings["ignition." + field] = {value};
  return settings;
}

std::map<std::string, SettingChange> differing_settings(const MachineConfig& from, const MachineConfig& to,
                                                        const Names& units) {
  std::map<std::string, SettingChange> settings;
  for (auto& [name, setting] : settings_of(from, units)) settings[name].before = std::move(setting);
  for (auto& [name, setting] : settings_of(to, units)) settings[name].after = std::move(setting);
  std::erase_if(settings, [](const auto& item) { return item.second.before == item.second.after; });
  for (auto& [name, change] : settings) change.is_secret = name == "passwordHash" || name.starts_with("ignition.");
  return settings;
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

  const auto& settings = delta.settings = differing_settings(from, to, units);

  // Beyond core's keys and password, which have names of their own.
  const auto is_of_accounts = [](const auto& setting) { return setting.first.starts_with("ignition.passwd."); };
  if (account_rule_for(&from, to) == AccountRule::any_account && std::ranges::any_of(settings, is_of_accounts)) {
    add(Subject::passwd, "accounts");
  }
  if (from.core.password_hash != to.core.password_hash) add(Subject::passwd, "passwordHash");
  if (from.core.ssh_keys != to.core.ssh_keys) add(Subject::passwd, "sshAuthorizedKeys");

  for (const char* field : {"extensions", "fips", "kernelArguments", "kernelType"}) {
    if (settings.contains(field) || settings.contains(field + std::string(".shouldNotExist"))) add(Subject::os, field);
  }
  // A config with no image leaves the node on the one that it has.
  if (settings.contains("osImageURL") && !to.os.image.empty()) add(Subject::os, "osImageURL");
  return delta;
}

}  // namespace mcd::rendering
