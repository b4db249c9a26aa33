#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The text of /etc/passwd and its kin. A line that is not changed keeps its bytes, whatever it holds.
namespace mcd::plan {

namespace column {
inline constexpr std::size_t hash = 1;
inline constexpr std::size_t id = 2;
inline constexpr std::size_t primary_group = 3;
inline constexpr std::size_t gecos = 4;
inline constexpr std::size_t home = 5;
inline constexpr std::size_t shell = 6;
inline constexpr std::size_t last_change = 2;     // Of shadow.
inline constexpr std::size_t administrators = 2;  // Of gshadow.
inline constexpr std::size_t members = 3;         // Of group and gshadow.
}  // namespace column

struct AccountRow {
  std::vector<std::string> fields;  // Never empty.

  const std::string& name() const { return fields[0]; }
  // Empty for one that a short line lacks.
  std::string at(std::size_t index) const { return index < fields.size() ? fields[index] : ""; }
  std::optional<std::uint32_t> number(std::size_t index) const;
  void set(std::size_t index, std::string value);
  // These two are for a field that is a list of names. The second returns whether it changed.
  bool lists(std::size_t index, const std::string& item) const;
  bool set_listed(std::size_t index, const std::string& item, bool is_listed);
  bool operator==(const AccountRow&) const = default;
};

struct AccountTable {
  std::vector<AccountRow> rows;

  AccountTable() = default;
  explicit AccountTable(std::string_view content);

  // The first of that name, which is the one that counts.
  const AccountRow* find(std::string_view name) const;
  AccountRow* find(std::string_view name);
  const AccountRow* find_id(std::uint32_t id) const;
  AccountRow& add(AccountRow row);
  bool remove(const std::string& name);
  std::string text() const;
};

std::optional<std::uint32_t> parse_id(std::string_view digits);

// Makes the changes from `base` to `planned` in `current`, which other programs may have written since. A password that
// changes in /etc/shadow is dated `day`. Throws if a new account's name or ID has been taken.
std::string merge_account_file(std::string_view path, std::string_view base, std::string_view planned,
                               std::string_view current, std::uint32_t day);

}  // namespace mcd::plan
