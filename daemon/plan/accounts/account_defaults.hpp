#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/plan/accounts/account_table.hpp"

// What useradd and groupadd choose for the fields that they are not given.
namespace mcd::plan {

struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  bool contains(std::uint32_t id) const { return first <= id && id <= last; }
};

struct IdDefaults {
  IdRange ordinary;
  IdRange system;
  IdRange subordinate;
  std::uint32_t subordinate_count = 0;
};

struct AccountDefaults {
  IdDefaults uids;
  IdDefaults gids;
  bool has_user_groups = false;
  std::string group;  // The primary one of a user that gets none of its own.
  std::string homes;
  std::uint32_t home_mode = 0;
  std::string shell;
  std::string skeleton;
  AccountRow shadow;  // With the password's ages, and no name or hash.
};

// From the texts of /etc/login.defs and /etc/default/useradd.
AccountDefaults parse_account_defaults(std::string_view login_defs, std::string_view useradd);

// Ordinary IDs count up from the highest in use, and the system's count down from the lowest. Those in `reserved` are
// only passed over. Unset when the range is full.
std::optional<std::uint32_t> next_id(const IdDefaults& defaults, bool is_system, const std::set<std::uint32_t>& used,
                                     const std::set<std::uint32_t>& reserved);
// The start of the first range that is free in /etc/subuid or /etc/subgid.
std::optional<std::uint32_t> next_subordinate_id(const IdDefaults& defaults, const AccountTable& ranges);

bool is_valid_account_name(std::string_view name);

}  // namespace mcd::plan
