#include "daemon/plan/accounts/account_files.hpp"

#include <stdexcept>

namespace mcd::plan {

const AccountRow* AccountFiles::row(const char* path, const std::string& name) const {
  return has(path) ? tables.at(path).find(name) : nullptr;
}

const AccountRow* AccountFiles::find(const Kind& kind, const std::string& name) const {
  for (const char* path : {kind.list, kind.shipped}) {
    if (const auto* found = row(path, name); found != nullptr && found->number(column::id)) return found;
  }
  return nullptr;
}

const AccountRow* AccountFiles::find_id(const Kind& kind, std::uint32_t id) const {
  for (const char* path : {kind.list, kind.shipped}) {
    if (const auto* found = has(path) ? tables.at(path).find_id(id) : nullptr) return found;
  }
  return nullptr;
}

const AccountRow* AccountFiles::find_group(const std::string& spelled) const {
  const auto id = parse_id(spelled);
  return id ? find_id(groups, *id) : find(groups, spelled);
}

AccountTable AccountFiles::with_appended_rows(const char* path) const {
  auto table = tables.at(path);
  if (const auto more = appended.find(path); more != appended.end()) {
    table.rows.insert(table.rows.end(), more->second.rows.begin(), more->second.rows.end());
  }
  return table;
}

std::set<std::uint32_t> AccountFiles::ids(const Kind& kind) const {
  std::set<std::uint32_t> found;
  for (const char* path : {kind.list, kind.shipped}) {
    if (!has(path)) continue;
    for (const auto& each : with_appended_rows(path).rows) {
      if (const auto id = each.number(column::id)) found.insert(*id);
    }
  }
  return found;
}

AccountRow& AccountFiles::edit(const Kind& kind, const char* path, const std::string& name) {
  auto& table = tables.at(path);
  if (auto* found = table.find(name)) return *found;
  const auto* account = find(kind, name);
  if (account == nullptr) throw std::logic_error("an account is edited before it is made");
  const std::string_view file = path;
  if (file == users.secrets) return table.add({{name, "*", "", "", "", "", "", "", ""}});
  if (file == groups.secrets) return table.add({{name, "!", "", account->at(column::members)}});
  return table.add(*account);
}

}  // namespace mcd::plan
