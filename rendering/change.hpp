#pragma once

#include <string>

namespace mcd::rendering {

// One thing that an update changes, in the terms that a disruption policy uses.
struct Change {
  enum class Subject { path, unit, passwd, os };
  Subject subject = Subject::path;
  // A path, a unit name, "sshAuthorizedKeys" or "passwordHash", or the spec field, such as "kernelArguments".
  std::string name;
  // Only for registries.conf and sysctls, whose rules read the contents. Absent is empty.
  std::string before;
  std::string after;
  bool operator==(const Change&) const = default;
};

}  // namespace mcd::rendering
