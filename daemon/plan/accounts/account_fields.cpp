// Sets the fields and memberships that a config gives, and takes back those that it no longer gives.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/plan/accounts/account_decision.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::plan {
namespace {

class FieldSettler {
  using Values = std::map<std::string, std::string>;  // By account.
  using Memberships = std::map<std::string, std::set<std::string>>;
  static constexpr const AccountFiles::Kind& users = AccountFiles::users;
  static constexpr const AccountFiles::Kind& groups = AccountFiles::groups;

  struct Field {
    std::string key;
    const AccountFiles::Kind& kind;
    std::size_t column;
    std::string locked;  // Of a hash: what stands for no password.

    bool is_hash() const { return !locked.empty(); }
    const char* path() const { return is_hash() ? kind.secrets : kind.list; }
  };

 public:
  FieldSettler(const AccountRequest& request, AccountDecision& decision)
      : request_(request), decision_(decision), files_(decision.files) {}

  void run() {
    for (const auto& user : request_.wanted.users) {
      if (user.should_exist && files_.find(users, user.name) != nullptr) check_groups_exist(user);
    }
    settle({user_hashes, users, column::hash, "*"});
    settle({group_hashes, groups, column::hash, "!"});
    settle({"gecos", users, column::gecos, ""});
    settle({"shell", users, column::shell, ""});
    settle({"primaryGroup", users, column::primary_group, ""});
    settle_memberships();
  }

 private:
  void check_groups_exist(const rendering::User& user) {
    const auto check = [&](const char* field, const std::string& group) {
      if (files_.find_group(group) != nullptr) return;
      decision_.object(users, user.name, field,
                       fmt::format("there is no group {}; add it to passwd.groups", text::quoted(group)));
    };
    if (!user.primary_group.empty()) check("primaryGroup", user.primary_group);
    for (const auto& group : user.groups) check("groups", group);
  }

  // Empty where the config leaves it open.
  std::string value_of(const Field& field, const rendering::User& user) const {
    // As in Ignition, an empty hash locks the password.
    if (field.is_hash()) return user.password_hash == "" ? field.locked : user.password_hash.value_or("");
    if (field.column != column::primary_group) return field.column == column::gecos ? user.gecos : user.shell;
    const auto* group = files_.find_group(user.primary_group);
    return group != nullptr ? group->at(column::id) : "";
  }

  Values values_of(const Field& field, const WantedAccounts& accounts) const {
    Values values;
    if (&field.kind == &users) {
      for (const auto& user : accounts.users) values[user.name] = user.should_exist ? value_of(field, user) : "";
    } else {
      for (const auto& group : accounts.groups) values[group.name] = group.should_exist ? group.password_hash : "";
    }
    std::erase_if(values, [](const auto& item) { return item.second.empty(); });
    return values;
  }

  static std::optional<std::string> value_in(const Values& values, const std::string& name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  }

  void settle(const Field& field) {
    const auto wanted = values_of(field, request_.wanted);
    const auto given = values_of(field, request_.previous.value_or(WantedAccounts()));
    auto& originals = decision_.record.originals[field.key];
    std::set<std::string> names;
    for (const auto& item : wanted) names.insert(item.first);
    if (!request_.additive) {
      for (const auto& item : given) names.insert(item.first);
      for (const auto& item : originals) names.insert(item.first);
    }
    for (const auto& name : names) {
      const auto original =
          settle(field, name, value_in(wanted, name), value_in(given, name), value_in(originals, name));
      originals.erase(name);
      if (original && wanted.contains(name)) originals[name] = *original;
    }
    if (originals.empty()) decision_.record.originals.erase(field.key);
  }

  // Returns the original.
  std::optional<std::string> settle(const Field& field, const std::string& name,
                                    const std::optional<std::string>& wanted, const std::optional<std::string>& given,
                                    std::optional<std::string> original) {
    const auto* account = files_.find(field.kind, name);
    if (account == nullptr) return std::nullopt;
    const std::string spelled = field.is_hash() ? user_hashes : field.key;
    if (!files_.has(field.path())) {
      if (wanted) decision_.object(field.kind, name, spelled, "", Gap::Reason::no_account);
      return std::nullopt;
    }
    if (wanted && !fits_account_field(*wanted) && !request_.is_core_only) {
      decision_.object(field.kind, name, spelled, "must not contain a colon or a control character");
      return original;
    }
    const auto* row = field.is_hash() ? files_.row(field.path(), name) : account;
    const auto found = row != nullptr ? row->at(field.column) : field.locked;

    // A password that came from a config is never an original, or it would outlast that config.
    if (field.is_hash() && !request_.is_core_only && !request_.is_recorded) {
      const auto& configured = request_.previous ? given : wanted;
      if (original.value_or(found) == configured) original = field.locked;
    }
    const bool was_managed = request_.is_recorded || (&field.kind == &users && name == "core");
    if (!original) original = field.is_hash() && given && was_managed ? field.locked : found;

    const auto value = wanted.value_or(*original);
    if (value == found && (row != nullptr || !wanted)) return original;
    files_.edit(field.kind, field.path(), name).set(field.column, value);
    decision_.note(
        field.path(),
        fmt::format("{} mismatch for {} {}", field.is_hash() ? "password" : field.key, field.kind.noun, name),
        field.is_hash());
    if (found != *original && found != given && !decision_.new_users.contains(name)) {
      decision_.edits[field.path()].overwrites_edit = true;
    }
    return original;
  }

  Memberships memberships_of(const WantedAccounts& accounts) const {
    Memberships memberships;
    for (const auto& user : accounts.users) {
      if (!user.should_exist || files_.find(users, user.name) == nullptr) continue;
      for (const auto& spelled : user.groups) {
        if (const auto* group = files_.find_group(spelled)) memberships[user.name].insert(group->name());
      }
    }
    return memberships;
  }

  // Returns whether that is a change.
  bool set_member(const std::string& user, const std::string& group, bool is_member) {
    const auto* row = files_.find(groups, group);
    if (row == nullptr || row->lists(column::members, user) == is_member || !files_.has(groups.list)) return false;
    for (const char* path : {groups.list, groups.secrets}) {
      if (!files_.has(path)) continue;
      files_.edit(groups, path, group).set_listed(column::members, user, is_member);
      decision_.note(path, fmt::format("{} member {} of group {}", is_member ? "missing" : "unwanted", user, group));
    }
    return true;
  }

  // CoreOS gives these to core whatever the config says, and sudo depends on them.
  static bool comes_with_coreos(const std::string& user, const std::string& group) {
    constexpr std::array<std::string_view, 4> own{"adm", "sudo", "systemd-journal", "wheel"};
    return user == "core" && std::ranges::count(own, group) != 0;
  }

  void settle_memberships() {
    auto given = decision_.record.memberships;
    if (!request_.is_recorded) {
      for (const auto& [user, names] : memberships_of(request_.previous.value_or(request_.wanted))) {
        for (const auto& group : names) {
          if (!comes_with_coreos(user, group)) given[user].insert(group);
        }
      }
    }
    auto wanted = memberships_of(request_.wanted);
    Memberships kept = request_.additive ? given : Memberships();
    for (const auto& [user, names] : wanted) {
      for (const auto& group : names) {
        if (set_member(user, group, true) || given[user].contains(group)) kept[user].insert(group);
      }
    }
    for (const auto& [user, names] : given) {
      for (const auto& group : names) {
        if (!request_.additive && !wanted[user].contains(group)) set_member(user, group, false);
      }
    }
    decision_.record.memberships = std::move(kept);
  }

  const AccountRequest& request_;
  AccountDecision& decision_;
  AccountFiles& files_;
};

}  // namespace

void settle_account_fields(const AccountRequest& request, AccountDecision& decision) {
  FieldSettler(request, decision).run();
}

}  // namespace mcd::plan
