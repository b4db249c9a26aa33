#include "daemon/plan/ledger.hpp"

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"

namespace mcd::plan {
namespace {

using nlohmann::json;

constexpr std::array<std::string_view, 4> original_names{"inherited", "none", "saved", "directory"};

AccountRecord accounts_from(const json& record) {
  return {{record.at("users"), record.at("deletedUsers")},
          {record.at("groups"), record.at("deletedGroups")},
          record.at("originals"),
          record.at("memberships")};
}

json accounts_json(const AccountRecord& accounts) {
  return {{"users", accounts.users.present},   {"deletedUsers", accounts.users.deleted},
          {"groups", accounts.groups.present}, {"deletedGroups", accounts.groups.deleted},
          {"originals", accounts.originals},   {"memberships", accounts.memberships}};
}

Ledger ledger_from(const json& record) {
  Ledger ledger{.config = record.at("config"), .units = record.at("units"), .directories = record.at("directories")};
  for (const auto& [path, claim] : record.at("claims").items()) {
    ledger.claims[path] = {enum_from<Ledger::Claim::Original>(claim.at("original"), original_names),
                           {claim.value("mode", 0644U), claim.value("uid", 0U), claim.value("gid", 0U)},
                           claim.value("unit", ""),
                           claim.value("osDefault", false)};
  }
  ledger.is_from_cluster = record.value("fromCluster", false);
  if (record.contains("originalPasswordHash")) ledger.original_password_hash = record["originalPasswordHash"];
  if (record.contains("accounts")) ledger.accounts = accounts_from(record["accounts"]);
  return ledger;
}

}  // namespace

std::string encode(const Ledger& ledger) {
  json claims = json::object();
  for (const auto& [path, claim] : ledger.claims) {
    json& item = claims[path];
    item["original"] = original_names.at(static_cast<std::size_t>(claim.original));
    if (!claim.unit.empty()) item["unit"] = claim.unit;
    if (claim.is_os_default) item["osDefault"] = true;
    if (claim.original == Ledger::Claim::Original::in_place) {
      item.update({{"mode", claim.metadata.mode}, {"uid", claim.metadata.uid}, {"gid", claim.metadata.gid}});
    }
  }
  json record{{"config", ledger.config},
              {"claims", std::move(claims)},
              {"units", ledger.units},
              {"directories", ledger.directories}};
  if (ledger.is_from_cluster) record["fromCluster"] = true;
  if (ledger.original_password_hash) record["originalPasswordHash"] = *ledger.original_password_hash;
  if (ledger.accounts) record["accounts"] = accounts_json(*ledger.accounts);
  return encode_record(std::move(record));
}

bool came_from_cluster(const Ledger& ledger, const std::string& current) {
  return ledger.config != current || ledger.is_from_cluster;
}

std::optional<Ledger> load_ledger(const fsops::Root& root) { return load_record(root, paths::ledger, ledger_from); }

}  // namespace mcd::plan
