#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mcd::systemd {

// What `systemd-analyze verify` has found that keeps units from starting. Its other complaints are left out.
struct Verification {
  struct Cycle {
    std::set<std::string> units;
    bool can_be_broken = true;  // systemd then leaves out one of the units, and any one.
  };
  std::vector<Cycle> cycles;
  // The cause, by unit. It has the file and the line where systemd gives them, and never a setting's value.
  std::map<std::string, std::string> unloadable;
  // By unit: why systemd cannot even queue its start, such as "Unit a.service not found".
  std::map<std::string, std::string> unstartable;
};

Verification parse_verification(std::string_view output);

}  // namespace mcd::systemd
