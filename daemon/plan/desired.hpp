#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/plan/entry.hpp"
#include "fsops/root.hpp"

namespace mcd::plan {

class AccountPlan;

// Entries by physical path, so that a parent comes before its children.
using DesiredState = std::map<std::string, Entry>;

inline constexpr const char* core_user = "core";

std::string unit_path(const std::string& unit);

// What a config asks for whatever the node holds: files, directories, links, units, drop-ins, masks and core's SSH
// keys, by path. An owner that the root does not know is left open; with no root, owners given by name are left at 0.
std::vector<Entry> entries_of(const Config& config, const fsops::Root* root, std::vector<std::string>& warnings);
// As that, with the owners that the accounts will have, and with the keys of every user that they manage.
std::vector<Entry> entries_of(const Config& config, const fsops::Root& root, const AccountPlan& accounts);

// Upstream asks `systemctl is-enabled` about a unit that has contents and `enabled`. This marks the links of each such
// unit for which the answer would be wrong; one link in place is enough to count as enabled.
void mark_checked_enablement(const fsops::Root& root, const rendering::MachineConfig& config, DesiredState& desired);

}  // namespace mcd::plan
