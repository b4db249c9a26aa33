#pragma once

#include <string>
#include <vector>

#include "daemon/plan/accounts/account_defaults.hpp"
#include "daemon/plan/entry.hpp"
#include "fsops/root.hpp"

// What belongs in the users' home directories.
namespace mcd::plan {

struct Home {
  std::string path;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::vector<std::string> keys;
  bool is_made = false;  // Even if it has no keys to hold.
};

// The file that Ignition writes, and the two directories above it.
std::vector<Entry> key_entries(const Home& home);
// The directory and a copy of the skeleton. None if it exists.
std::vector<Entry> new_home_entries(const fsops::Root& root, const Home& home, const AccountDefaults& defaults);

// An OS image does not ship /var, so there this file has systemd-tmpfiles make the homes at boot.
inline constexpr const char* homes_at_boot = "/etc/tmpfiles.d/mcd-agent-homes.conf";
Entry homes_at_boot_entry(const std::vector<Home>& homes, const AccountDefaults& defaults, bool has_skeleton);

}  // namespace mcd::plan
