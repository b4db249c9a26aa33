#include "daemon/plan/accounts/account_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "daemon/runtime/text.hpp"

namespace mcd::plan {
namespace {

[[noreturn]] void refuse_as_raced(std::string_view path, const std::string& name) {
  throw std::runtime_error(
      fmt::format("another program changed {} in a way that conflicts with {} while the update was planned; the node "
                  "is as it was, so run the command again",
                  path, text::quoted(name)));
}

// A user may have several ranges, so these files are compared by whole lines.
void merge_ranges(std::string_view path, const AccountTable& base, const AccountTable& planned, AccountTable& current) {
  const auto has = [](const AccountTable& table, const AccountRow& row) {
    return std::ranges::find(table.rows, row) != table.rows.end();
  };
  std::erase_if(current.rows, [&](const AccountRow& row) { return has(base, row) && !has(planned, row); });
  const auto start = [](const AccountRow& row) { return std::uint64_t{row.number(1).value_or(0)}; };
  const auto end = [&](const AccountRow& row) { return start(row) + row.number(2).value_or(0); };
  for (const auto& row : planned.rows) {
    if (has(base, row)) continue;
    for (const auto& other : current.rows) {
      if (start(other) < end(row) && start(row) < end(other)) refuse_as_raced(path, row.name());
    }
    current.add(row);
  }
}

void merge_row(const AccountRow& base, const AccountRow& planned, bool has_members, AccountRow& current) {
  for (std::size_t i = 0; i < planned.fields.size(); ++i) {
    if (planned.at(i) == base.at(i)) continue;
    if (!has_members || i != column::members) {
      current.set(i, planned.at(i));
      continue;
    }
    for (const auto& name : text::split(base.at(i) + "," + planned.at(i), ',')) {
      if (base.lists(i, name) != planned.lists(i, name)) current.set_listed(i, name, planned.lists(i, name));
    }
  }
}

}  // namespace

std::optional<std::uint32_t> parse_id(std::string_view digits) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

std::optional<std::uint32_t> AccountRow::number(std::size_t index) const { return parse_id(at(index)); }

void AccountRow::set(std::size_t index, std::string value) {
  if (fields.size() <= index) fields.resize(index + 1);
  fields[index] = std::move(value);
}

bool AccountRow::lists(std::size_t index, const std::string& item) const {
  return !item.empty() && std::ranges::count(text::split(at(index), ','), item) != 0;
}

bool AccountRow::set_listed(std::size_t index, const std::string& item, bool is_listed) {
  if (lists(index, item) == is_listed) return false;
  auto items = text::split(at(index), ',');
  std::erase(items, item);
  if (is_listed) items.push_back(item);
  set(index, text::joined(items, ","));
  return true;
}

AccountTable::AccountTable(std::string_view content) {
  for (const auto& line : text::split(content, '\n')) rows.push_back({text::split(line + ":", ':')});
}

const AccountRow* AccountTable::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(rows, [&](const AccountRow& row) { return row.fields.size() > 1 && row.name() == name; });
  return found == rows.end() ? nullptr : &*found;
}

AccountRow* AccountTable::find(std::string_view name) {
  return const_cast<AccountRow*>(std::as_const(*this).find(name));
}

const AccountRow* AccountTable::find_id(std::uint32_t id) const {
  const auto found = std::ranges::find_if(rows, [&](const AccountRow& row) { return row.number(column::id) == id; });
  return found == rows.end() ? nullptr : &*found;
}

// The lines that bring in NIS stay last.
AccountRow& AccountTable::add(AccountRow row) {
  const auto nis = std::ranges::find_if(rows, [](const AccountRow& other) { return other.name().starts_with('+'); });
  return *rows.insert(nis, std::move(row));
}

bool AccountTable::remove(const std::string& name) {
  return std::erase_if(rows, [&](const AccountRow& row) { return row.name() == name; }) != 0;
}

std::string AccountTable::text() const {
  std::string content;
  for (const auto& row : rows) content += text::joined(row.fields, ":") + "\n";
  return content;
}

std::string merge_account_file(std::string_view path, std::string_view base, std::string_view planned,
                               std::string_view current, std::uint32_t day) {
  const AccountTable before(base);
  const AccountTable after(planned);
  AccountTable merged(current);
  if (path == "/etc/subuid" || path == "/etc/subgid") {
    merge_ranges(path, before, after, merged);
    return merged.text();
  }
  for (const auto& row : before.rows) {
    if (row.fields.size() > 1 && after.find(row.name()) == nullptr) merged.remove(row.name());
  }
  const bool has_ids = path == "/etc/passwd" || path == "/etc/group";
  for (const auto& row : after.rows) {
    const auto* old = before.find(row.name());
    if (after.find(row.name()) != &row || (old != nullptr && *old == row)) continue;
    auto* now = merged.find(row.name());
    if ((old == nullptr) != (now == nullptr)) refuse_as_raced(path, row.name());
    if (old != nullptr && now != nullptr) {
      merge_row(*old, row, path == "/etc/group" || path == "/etc/gshadow", *now);
    } else {
      const auto id = has_ids ? row.number(column::id) : std::nullopt;
      const auto* holder = id ? merged.find_id(*id) : nullptr;
      if (holder != nullptr && after.find(holder->name()) == nullptr) refuse_as_raced(path, row.name());
      now = &merged.add(row);
    }
    // Day 0 would demand a new password at the next login.
    if (path == "/etc/shadow" && (old == nullptr || old->at(column::hash) != row.at(column::hash))) {
      now->set(column::last_change, day == 0 ? "" : std::to_string(day));
    }
  }
  return merged.text();
}

}  // namespace mcd::plan
