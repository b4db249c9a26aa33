#include "daemon/plan/accounts/account_defaults.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>

#include "daemon/runtime/text.hpp"

namespace mcd::plan {
namespace {

class ShadowSettings {
 public:
  ShadowSettings(std::string_view content, std::string_view separators) {
    for (const auto& written : text::split(content, '\n')) {
      const auto line = text::trimmed(written);
      const auto end = line.find_first_of(separators);
      if (end == std::string_view::npos) continue;
      std::string value(text::trimmed(line.substr(end + 1)));
      std::erase(value, '"');
      values_[std::string(line.substr(0, end))] = value;
    }
  }

  std::string get(const std::string& key, const std::string& otherwise = "") const {
    const auto found = values_.find(key);
    return found == values_.end() ? otherwise : found->second;
  }

  // Decimal, octal or hexadecimal. A negative one stands for none.
  std::optional<std::uint32_t> number(const std::string& key) const {
    const auto value = get(key);
    char* end = nullptr;
    const auto parsed = std::strtoll(value.c_str(), &end, 0);
    if (value.empty() || *end != '\0' || parsed < 0 || parsed > UINT32_MAX) return std::nullopt;
    return static_cast<std::uint32_t>(parsed);
  }

  std::string days(const std::string& key) const {
    const auto value = number(key);
    return value ? std::to_string(*value) : "";
  }

  std::string day_of_date(const std::string& key) const {
    constexpr std::time_t day = 86400;
    std::tm date{};
    return ::strptime(get(key).c_str(), "%Y-%m-%d", &date) != nullptr ? std::to_string(::timegm(&date) / day)
                                                                      : days(key);
  }

  IdDefaults ids(const std::string& kind) const {
    const auto range = [&](const std::string& name, std::uint32_t first, std::uint32_t last) {
      return IdRange{number(name + "_MIN").value_or(first), number(name + "_MAX").value_or(last)};
    };
    const auto ordinary = range(kind, 1000, 60000);
    return {ordinary, range("SYS_" + kind, 101, std::max(ordinary.first, 1U) - 1),
            range("SUB_" + kind, 100000, 600100000), number("SUB_" + kind + "_COUNT").value_or(65536)};
  }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace

AccountDefaults parse_account_defaults(std::string_view login_defs, std::string_view useradd) {
  const ShadowSettings login(login_defs, " \t");
  const ShadowSettings own(useradd, "=");
  const auto skeleton = own.get("SKEL");
  return {.uids = login.ids("UID"),
          .gids = login.ids("GID"),
          .has_user_groups = text::lowercase(login.get("USERGROUPS_ENAB")) == "yes",
          .group = own.get("GROUP", "100"),
          .homes = own.get("HOME", "/home"),
          .home_mode = login.number("HOME_MODE").value_or(0777U & ~login.number("UMASK").value_or(022)) & 07777U,
          .shell = own.get("SHELL", "/bin/bash"),
          .skeleton = skeleton.empty() ? "/etc/skel" : skeleton,
          .shadow = {{"", "", "", login.days("PASS_MIN_DAYS"), login.days("PASS_MAX_DAYS"), login.days("PASS_WARN_AGE"),
                      own.days("INACTIVE"), own.day_of_date("EXPIRE"), ""}}};
}

std::optional<std::uint32_t> next_id(const IdDefaults& defaults, bool is_system, const std::set<std::uint32_t>& used,
                                     const std::set<std::uint32_t>& reserved) {
  const IdRange range = is_system ? defaults.system : defaults.ordinary;
  const std::int64_t step = is_system ? -1 : 1;
  const std::int64_t edge = is_system ? range.last : range.first;
  std::int64_t beyond = edge;
  for (const auto id : used) {
    if (range.contains(id)) beyond = is_system ? std::min(beyond, id + step) : std::max(beyond, id + step);
  }
  for (const auto start : {beyond, edge}) {
    for (auto at = start; at >= range.first && at <= range.last; at += step) {
      const auto id = static_cast<std::uint32_t>(at);
      if (!used.contains(id) && !reserved.contains(id)) return id;
    }
  }
  return std::nullopt;
}

std::optional<std::uint32_t> next_subordinate_id(const IdDefaults& defaults, const AccountTable& ranges) {
  std::multimap<std::uint64_t, std::uint64_t> taken;
  for (const auto& row : ranges.rows) taken.emplace(row.number(1).value_or(0), row.number(2).value_or(0));
  std::uint64_t start = defaults.subordinate.first;
  for (const auto& [first, count] : taken) {
    if (first < start + defaults.subordinate_count) start = std::max(start, first + count);
  }
  if (start + defaults.subordinate_count - 1 > defaults.subordinate.last) return std::nullopt;
  return static_cast<std::uint32_t>(start);
}

bool is_valid_account_name(std::string_view name) {
  constexpr std::size_t longest = 32;
  if (name.size() > longest || name.starts_with('-') || name == "." || name == "..") return false;
  if (name.ends_with('$')) name.remove_suffix(1);
  return name.find_first_not_of("0123456789") != std::string_view::npos &&
         text::lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") == std::string::npos;
}

}  // namespace mcd::plan
