#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

inline constexpr const char* registries_conf = "/etc/containers/registries.conf";

// The value of a setting that is no path: an OS field, a unit's state, the password hash, or what only provisioning
// sets.
struct Setting {
  std::string value;               // Empty when it is unset.
  std::vector<std::string> items;  // Of a list.
  bool operator==(const Setting&) const = default;
};

struct SettingChange {
  Setting before;
  Setting after;
  bool is_secret = false;
};

// How two configs differ, however each is spelled. Every comparison of configs starts from this.
struct ConfigDelta {
  // Redacted contents count only as far as their lengths prove a change. Paths come first, then units, passwd and the
  // OS, each sorted.
  std::vector<Change> changes;
  // By name, such as "kernelType" or "units.a.service.mask". Some need no action, and so are not among the changes.
  std::map<std::string, SettingChange> settings;
  // The paths and units that differ only in what a redaction hides.
  std::set<std::string> undecided;

  bool is_empty() const { return changes.empty() && settings.empty() && undecided.empty(); }
  bool has(Change::Subject subject, const std::string& name) const;
};

ConfigDelta delta_between(const MachineConfig& from, const MachineConfig& to);
inline std::vector<Change> changes_between(const MachineConfig& from, const MachineConfig& to) {
  return delta_between(from, to).changes;
}

}  // namespace mcd::rendering
