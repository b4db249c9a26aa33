// Makes and deletes accounts, as useradd, groupadd, userdel and groupdel do.
#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/accounts/account_decision.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

class AccountMaker {
  using Kind = AccountFiles::Kind;
  using Id = std::optional<std::uint32_t>;
  static constexpr const Kind& users = AccountFiles::users;
  static constexpr const Kind& groups = AccountFiles::groups;

 public:
  AccountMaker(const AccountRequest& request, AccountDecision& decision)
      : wanted_(request.wanted), defaults_(request.defaults), decision_(decision), files_(decision.files) {}

  void run() {
    for (const auto& user : wanted_.users) {
      if (!user.should_exist) delete_user(user.name);
    }
    for (const auto& group : wanted_.groups) group.should_exist ? make_group(group) : delete_group(group.name);
    for (const auto& user : wanted_.users) {
      if (user.should_exist) make_user(user);
    }
  }

 private:
  AccountRecord::Made& made(const Kind& kind) {
    return &kind == &users ? decision_.record.users : decision_.record.groups;
  }
  static const char* id_field(const Kind& kind) { return &kind == &users ? "uid" : "gid"; }

  // Someone may have made another account of that name since.
  bool is_ours(const Kind& kind, const std::string& name) {
    const auto* row = files_.row(kind.list, name);
    const auto known = made(kind).present.find(name);
    return row != nullptr && known != made(kind).present.end() && row->number(column::id) == known->second;
  }

  // Whether the account is missing, and nothing common to users and groups keeps it from being made.
  bool may_make(const Kind& kind, const std::string& name, const std::optional<std::int64_t>& id) {
    if (const auto* found = files_.find(kind, name)) {
      if (id && std::to_string(*id) != found->at(column::id)) {
        decision_.object(kind, name, id_field(kind),
                         fmt::format("the {0} has the ID {1}, and the agent renumbers no account; give that ID, or run "
                                     "{0}mod first",
                                     kind.noun, found->at(column::id)));
      }
      return false;
    }
    const bool is_id_valid = id && *id >= 0 && *id < UINT32_MAX;
    const auto* holder = is_id_valid ? files_.find_id(kind, static_cast<std::uint32_t>(*id)) : nullptr;
    if (!files_.has(users.list) || !files_.has(users.secrets) || !files_.has(groups.list)) {
      decision_.object(kind, name, "", "", Gap::Reason::no_account);
    } else if (!is_valid_account_name(name)) {
      decision_.object(
          kind, name, "name",
          "must be at most 32 letters, digits, \"_\", \".\" and \"-\", and neither be a number nor start with \"-\"");
    } else if (files_.row(kind.list, name) != nullptr) {
      decision_.object(kind, name, "name", fmt::format("its line in {} has no valid ID", kind.list));
    } else if (id && !is_id_valid) {
      decision_.object(kind, name, id_field(kind), "must be from 0 to 4294967294");
    } else if (holder != nullptr) {
      decision_.object(kind, name, id_field(kind),
                       fmt::format("the {} {} has that ID", kind.noun, text::quoted(holder->name())));
    } else {
      return true;
    }
    return false;
  }

  // An account that comes back gets its old ID, which its files still have.
  Id choose_id(const Kind& kind, const std::string& name, bool is_system, Id preferred = {}) {
    const auto used = files_.ids(kind);
    std::set<std::uint32_t> reserved;
    const auto reserve = [&](const std::optional<std::int64_t>& id) {
      if (id) reserved.insert(static_cast<std::uint32_t>(*id));
    };
    if (&kind == &users) {
      for (const auto& user : wanted_.users) reserve(user.uid);
    } else {
      for (const auto& group : wanted_.groups) reserve(group.gid);
    }
    const auto is_free = [&](std::uint32_t id) { return !used.contains(id) && !reserved.contains(id); };
    for (const auto* ids : {&made(kind).present, &made(kind).deleted}) {
      if (ids->contains(name) && is_free(ids->at(name))) return ids->at(name);
      for (const auto& other : *ids) reserved.insert(other.second);
    }
    const auto& ids = &kind == &users ? defaults_.uids : defaults_.gids;
    const IdRange range = is_system ? IdRange{1, ids.system.last} : ids.ordinary;
    if (preferred && range.contains(*preferred) && is_free(*preferred)) return preferred;
    const Id id = next_id(ids, is_system, used, reserved);
    if (!id) decision_.object(kind, name, id_field(kind), "the range in /etc/login.defs has no free ID");
    return id;
  }

  void add(const Kind& kind, std::uint32_t id, const AccountRow& row, const AccountRow& secrets) {
    const auto difference = fmt::format("missing {} {}", kind.noun, row.name());
    files_.tables.at(kind.list).add(row);
    decision_.note(kind.list, difference);
    if (files_.has(kind.secrets)) {
      // A line that an earlier account left must not give this one its password.
      auto& line = files_.edit(kind, kind.secrets, row.name());
      decision_.note(kind.secrets, difference);
      line = secrets;
    }
    made(kind).deleted.erase(row.name());
    made(kind).present[row.name()] = id;
  }

  void add_group(const std::string& name, std::uint32_t id) {
    add(groups, id, {{name, "x", std::to_string(id), ""}}, {{name, "!", "", ""}});
  }

  void make_group(const rendering::Group& group) {
    if (!may_make(groups, group.name, group.gid)) return;
    const Id id = group.gid ? static_cast<std::uint32_t>(*group.gid) : choose_id(groups, group.name, group.is_system);
    if (id) add_group(group.name, *id);
  }

  Id make_primary_group(const rendering::User& user, std::uint32_t uid) {
    if (!user.primary_group.empty() || user.no_user_group || !defaults_.has_user_groups) {
      const auto& name = user.primary_group.empty() ? defaults_.group : user.primary_group;
      if (const auto* group = files_.find_group(name)) return group->number(column::id);
      if (user.primary_group.empty()) return parse_id(name).value_or(100);
      decision_.object(users, user.name, "primaryGroup", "there is no such group; add it to passwd.groups");
      return std::nullopt;
    }
    if (const auto* group = files_.find(groups, user.name)) {
      const bool is_configured = std::ranges::count(wanted_.groups, user.name, &rendering::Group::name) != 0;
      if (is_configured || is_ours(groups, user.name)) return group->number(column::id);
      // It may be one that grants rights, as docker does.
      decision_.object(users, user.name, "primaryGroup", "a group has the user's name already; name it here to use it");
      return std::nullopt;
    }
    const Id id = choose_id(groups, user.name, user.is_system, uid);
    if (id) add_group(user.name, *id);
    return id;
  }

  void add_subordinate_ids(const char* path, const IdDefaults& ids, const std::string& name) {
    if (!files_.has(path) || ids.subordinate_count == 0 || files_.row(path, name) != nullptr) return;
    const Id start = next_subordinate_id(ids, files_.with_appended_rows(path));
    if (!start) return decision_.object(users, name, "", fmt::format("{} has no free range", path));
    files_.tables.at(path).add({{name, std::to_string(*start), std::to_string(ids.subordinate_count)}});
    decision_.note(path, "missing user " + name);
  }

  void make_user(const rendering::User& user) {
    if (!may_make(users, user.name, user.uid)) return;
    const auto home = user.home.empty() ? fsops::join(defaults_.homes, user.name) : user.home;
    if (!home.starts_with('/') || !fits_account_field(home)) {
      return decision_.object(users, user.name, "homeDir",
                              "must be an absolute path with no colon or control character");
    }
    const Id uid = user.uid ? static_cast<std::uint32_t>(*user.uid) : choose_id(users, user.name, user.is_system);
    const Id gid = uid ? make_primary_group(user, *uid) : std::nullopt;
    if (!uid || !gid) return;

    // A user who later leaves the config keeps these, since a shell of nologin must not become the default.
    const auto or_else = [](const std::string& value, const std::string& otherwise) {
      return value.empty() || !fits_account_field(value) ? otherwise : value;
    };
    AccountRow secrets =
        user.is_system ? AccountRow{std::vector<std::string>(defaults_.shadow.fields.size())} : defaults_.shadow;
    secrets.set(0, user.name);
    secrets.set(column::hash, "*");
    add(users, *uid,
        {{user.name, "x", std::to_string(*uid), std::to_string(*gid), or_else(user.gecos, ""), home,
          or_else(user.shell, defaults_.shell)}},
        secrets);
    decision_.new_users.insert(user.name);
    if (user.is_system || !defaults_.uids.ordinary.contains(*uid)) return;
    add_subordinate_ids(AccountFiles::subuid, defaults_.uids, user.name);
    add_subordinate_ids(AccountFiles::subgid, defaults_.gids, user.name);
  }

  bool may_delete(const Kind& kind, const std::string& name) {
    if (is_ours(kind, name)) return true;
    if (files_.find(kind, name) != nullptr)
      decision_.object(kind, name, "shouldExist", "", Gap::Reason::foreign_account);
    return false;
  }

  void remove_lines(const Kind& kind, const char* path, const std::string& name) {
    if (!files_.has(path) || !files_.tables.at(path).remove(name)) return;
    decision_.note(path, fmt::format("unwanted {} {}", kind.noun, name));
  }

  void remove(const Kind& kind, const std::string& name) {
    for (const char* path : {kind.list, kind.secrets}) remove_lines(kind, path, name);
    made(kind).deleted[name] = made(kind).present.at(name);
    made(kind).present.erase(name);
  }

  // Empty for none.
  std::string user_with_primary_group(const AccountRow& group) const {
    if (!files_.has(users.list)) return "";
    for (const auto& user : files_.tables.at(users.list).rows) {
      if (user.at(column::primary_group) == group.at(column::id)) return user.name();
    }
    return "";
  }

  void delete_user(const std::string& name) {
    if (!may_delete(users, name)) return;
    remove(users, name);
    for (const char* path : {AccountFiles::subuid, AccountFiles::subgid}) remove_lines(users, path, name);
    for (const char* path : {groups.list, groups.secrets}) {
      if (!files_.has(path)) continue;
      for (auto& row : files_.tables.at(path).rows) {
        const bool led = path == groups.secrets && row.set_listed(column::administrators, name, false);
        if (row.set_listed(column::members, name, false) || led) decision_.note(path, "unwanted user " + name);
      }
    }
    const auto* own = files_.find(groups, name);
    if (own == nullptr || !is_ours(groups, name) ||
        std::ranges::count(wanted_.groups, name, &rendering::Group::name) != 0)
      return;
    if (own->at(column::members).empty() && user_with_primary_group(*own).empty()) remove(groups, name);
  }

  void delete_group(const std::string& name) {
    if (!may_delete(groups, name)) return;
    const auto user = user_with_primary_group(*files_.find(groups, name));
    if (user.empty()) return remove(groups, name);
    decision_.object(groups, name, "shouldExist", "it is the primary group of " + text::quoted(user));
  }

  const WantedAccounts& wanted_;
  const AccountDefaults& defaults_;
  AccountDecision& decision_;
  AccountFiles& files_;
};

}  // namespace

void make_and_delete_accounts(const AccountRequest& request, AccountDecision& decision) {
  AccountMaker(request, decision).run();
}

}  // namespace mcd::plan
