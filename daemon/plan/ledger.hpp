#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "fsops/root.hpp"

namespace mcd::plan {

// What configs have done to the users and groups.
struct AccountRecord {
  using Ids = std::map<std::string, std::uint32_t>;
  struct Made {
    Ids present;
    Ids deleted;  // Files may still have such an ID, so no other name gets it.
    bool operator==(const Made&) const = default;
  };
  Made users;
  Made groups;
  // What a field held before a config set it, by the field and then by the account. It holds password hashes.
  std::map<std::string, std::map<std::string, std::string>> originals;
  std::map<std::string, std::set<std::string>> memberships;  // The groups that a config gave, by user.
  bool operator==(const AccountRecord&) const = default;
};

// Which paths a config owns, and what was there before.
struct Ledger {
  struct Claim {
    enum class Original {
      inherited,  // Owned before this agent came: upstream's backup or stamp tells, if there is one.
      none,
      saved,     // Under orig/.
      in_place,  // A directory, or a file whose content no config sets. It had `metadata`.
    };
    Original original = Original::inherited;
    fsops::Metadata metadata;
    std::string unit;            // Set for an enablement link, which stays owned as long as its unit is in the config.
    bool is_os_default = false;  // The backup was the same as its counterpart in /usr/etc.
    bool operator==(const Claim&) const = default;
  };

  std::string config;
  bool is_from_cluster = false;                       // No local command chose that config.
  std::map<std::string, Claim> claims;                // By the path that names the backup.
  std::set<std::string> units;                        // Those whose links were claimed from the start.
  std::set<std::string> directories;                  // Made as parents; removed when they empty.
  std::optional<std::string> original_password_hash;  // Of core.
  std::optional<AccountRecord> accounts;  // Unset if that config was applied by a cluster's rule, or has no accounts.
  bool operator==(const Ledger&) const = default;
};

std::string encode(const Ledger& ledger);
// A current config that the ledger does not name is provisioning's or upstream's.
bool came_from_cluster(const Ledger& ledger, const std::string& current);
// Nothing for a missing file. Throws DamagedRecord.
std::optional<Ledger> load_ledger(const fsops::Root& root);

}  // namespace mcd::plan
