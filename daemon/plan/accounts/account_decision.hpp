#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/plan/accounts/account_defaults.hpp"
#include "daemon/plan/accounts/account_files.hpp"
#include "daemon/plan/coverage/gap.hpp"
#include "daemon/plan/entry.hpp"
#include "daemon/plan/ledger.hpp"

// What a config does to the account files. Nothing here reads or writes a disk.
namespace mcd::plan {

struct WantedAccounts {
  std::vector<rendering::User> users;  // In the config's order.
  std::vector<rendering::Group> groups;
};

struct AccountRequest {
  WantedAccounts wanted;
  std::optional<WantedAccounts> previous;  // Unset at a takeover, where what already matches is the config's.
  AccountRecord record;
  bool is_recorded = false;   // The record covers the previous config, which an older release's does not.
  bool is_core_only = false;  // A cluster's rule: no account is made.
  bool additive = false;
  AccountDefaults defaults;
};

// A part of the config that cannot be carried out on these files.
struct AccountObstacle {
  std::string field;  // Such as "passwd.users.alice.uid".
  std::string cause;
  Gap::Reason reason = Gap::Reason::flawed;
  bool operator==(const AccountObstacle&) const = default;
};

struct AccountDecision {
  AccountFiles files;
  AccountRecord record;
  std::map<std::string, AccountEdit> edits;  // By path, for each file that changes. `base` is left empty.
  std::set<std::string> new_users;
  std::vector<AccountObstacle> obstacles;

  void note(const std::string& path, std::string difference, bool is_password = false);
  void object(const AccountFiles::Kind& kind, const std::string& name, const std::string& field, std::string cause,
              Gap::Reason reason = Gap::Reason::flawed);
};

inline constexpr const char* user_hashes = "passwordHash";  // Keys of AccountRecord::originals.
inline constexpr const char* group_hashes = "groupPasswordHash";

AccountDecision decide_accounts(AccountFiles files, const AccountRequest& request);

// Its two halves. The first makes and deletes accounts, and the second sets the fields of those that exist.
void make_and_delete_accounts(const AccountRequest& request, AccountDecision& decision);
void settle_account_fields(const AccountRequest& request, AccountDecision& decision);

// Whether the text can be a field of an account file.
bool fits_account_field(const std::string& value);
// As a gap names it.
std::string account_field_name(const AccountFiles::Kind& kind, const std::string& name, const std::string& field);

}  // namespace mcd::plan
