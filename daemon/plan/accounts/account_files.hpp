#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "daemon/plan/accounts/account_table.hpp"

namespace mcd::plan {

// A root's account files, as values.
struct AccountFiles {
  // Users and groups are kept alike, so the code for one serves the other.
  struct Kind {
    const char* noun;
    const char* list;
    const char* secrets;
    const char* shipped;  // CoreOS keeps the accounts that it ships here, and they are never written.
  };
  static constexpr Kind users{"user", "/etc/passwd", "/etc/shadow", "/usr/lib/passwd"};
  static constexpr Kind groups{"group", "/etc/group", "/etc/gshadow", "/usr/lib/group"};
  static constexpr const char* subuid = "/etc/subuid";
  static constexpr const char* subgid = "/etc/subgid";
  static constexpr std::array writable{users.list, users.secrets, groups.list, groups.secrets, subuid, subgid};

  std::map<std::string, AccountTable> tables;    // By path, without those that the root lacks.
  std::map<std::string, AccountTable> appended;  // What the config appends to them. No new account gets those IDs.

  bool has(const char* path) const { return tables.contains(path); }
  const AccountRow* row(const char* path, const std::string& name) const;
  const AccountRow* find(const Kind& kind, const std::string& name) const;
  const AccountRow* find_id(const Kind& kind, std::uint32_t id) const;
  // By its name or its ID, as useradd takes it.
  const AccountRow* find_group(const std::string& spelled) const;
  std::set<std::uint32_t> ids(const Kind& kind) const;
  AccountTable with_appended_rows(const char* path) const;
  // The row at `path`, which is the kind's list or its secrets, of an account that exists. One that is only shipped is
  // copied there first.
  AccountRow& edit(const Kind& kind, const char* path, const std::string& name);
};

}  // namespace mcd::plan
