#include "daemon/plan/accounts/accounts.hpp"

#include <array>
#include <cstdlib>
#include <ctime>

#include "daemon/plan/accounts/account_table.hpp"

namespace mcd::plan {
namespace {

// CoreOS keeps the accounts that it ships in /usr/lib.
constexpr std::array account_directories{"/etc/", "/usr/lib/"};

std::optional<Account> find(const fsops::Root& root, const std::string& database, std::string_view name) {
  for (const char* directory : account_directories) {
    const AccountTable table(root.read(directory + database).value_or(""));
    const auto* row = table.find(name);
    if (row == nullptr) continue;
    if (const auto id = row->number(column::id)) return Account{*id, row->number(column::primary_group).value_or(*id)};
  }
  if (name == "root") return Account{};
  return std::nullopt;
}

}  // namespace

std::optional<Account> find_user(const fsops::Root& root, std::string_view name) { return find(root, "passwd", name); }
std::optional<Account> find_group(const fsops::Root& root, std::string_view name) { return find(root, "group", name); }

std::string user_name(const fsops::Root& root, std::uint32_t id) {
  for (const std::string directory : account_directories) {
    const AccountTable table(root.read(directory + "passwd").value_or(""));
    if (const auto* row = table.find_id(id)) return row->name();
  }
  return "";
}

std::uint32_t today() {
  constexpr std::uint32_t seconds_a_day = 24 * 60 * 60;
  const char* fixed = std::getenv("SOURCE_DATE_EPOCH");
  if (const auto seconds = parse_id(fixed != nullptr ? fixed : "")) return *seconds / seconds_a_day;
  return static_cast<std::uint32_t>(std::time(nullptr) / seconds_a_day);
}

}  // namespace mcd::plan
