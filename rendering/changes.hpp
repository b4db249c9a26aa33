#pragma once

#include <set>
#include <string>
#include <vector>

#include "rendering/machine_config.hpp"

namespace mcd::rendering {

// One thing that an update changes, in the terms that a disruption policy uses.
struct Change {
  enum class Subject { path, unit, passwd, os };
  Subject subject = Subject::path;
  // A path, a unit name, "sshAuthorizedKeys" or "passwordHash", or the spec field, such as "kernelArguments".
  std::string name;
  // Only for registries.conf, whose drain rule reads the contents. Absent is empty.
  std::string before;
  std::string after;
  bool operator==(const Change&) const = default;
};

inline constexpr const char* registries_conf = "/etc/containers/registries.conf";

// How two configs differ, however each is spelled. Every comparison of configs starts from this.
struct ConfigDelta {
  // Redacted contents count only as far as their lengths prove a change. Paths come first, then units, passwd and the
  // OS, each sorted.
  std::vector<Change> changes;
  // What differs and needs no action: a key of `provisioning`, an image's field, or a redacted entry's name.
  std::set<std::string> others;

  bool is_empty() const { return changes.empty() && others.empty(); }
  bool has(Change::Subject subject, const std::string& name) const;
};

ConfigDelta delta_between(const MachineConfig& from, const MachineConfig& to);
inline std::vector<Change> changes_between(const MachineConfig& from, const MachineConfig& to) {
  return delta_between(from, to).changes;
}

}  // namespace mcd::rendering
