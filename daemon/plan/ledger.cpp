#include "daemon/plan/ledger.hpp"

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"

namespace mcd::plan {
namespace {

using Need = Fields::Need;

constexpr std::array<std::string_view, 4> original_names{"inherited", "none", "saved", "directory"};

void account_fields(Fields& io, AccountRecord& accounts) {
  io("users", accounts.users.present);
  io("deletedUsers", accounts.users.deleted);
  io("groups", accounts.groups.present);
  io("deletedGroups", accounts.groups.deleted);
  io("originals", accounts.originals);
  io("memberships", accounts.memberships);
}

void claim_fields(Fields& io, Ledger::Claim& claim) {
  claim.original = io.named("original", claim.original, original_names);
  io("unit", claim.unit, Need::sparse);
  io("osDefault", claim.is_os_default, Need::sparse);
  if (claim.original != Ledger::Claim::Original::in_place) return;
  io("mode", claim.metadata.mode, Need::optional);
  io("uid", claim.metadata.uid, Need::optional);
  io("gid", claim.metadata.gid, Need::optional);
}

void ledger_fields(Fields& io, Ledger& ledger) {
  io("config", ledger.config);
  io.map("claims", ledger.claims, claim_fields);
  io("units", ledger.units);
  io("directories", ledger.directories);
  io("fromCluster", ledger.is_from_cluster, Need::sparse);
  io("originalPasswordHash", ledger.original_password_hash);
  io.object("accounts", ledger.accounts, account_fields);
}

}  // namespace

std::string encode(const Ledger& ledger) { return encode_record(ledger, ledger_fields); }

bool came_from_cluster(const Ledger& ledger, const std::string& current) {
  return ledger.config != current || ledger.is_from_cluster;
}

std::optional<Ledger> load_ledger(const fsops::Root& root) { return load_record(root, paths::ledger, ledger_fields); }

}  // namespace mcd::plan
