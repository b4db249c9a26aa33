#include "daemon/plan/accounts/account_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "daemon/plan/accounts/accounts.hpp"
#include "daemon/plan/coverage/scope.hpp"
#include "daemon/plan/damaged_record.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "rendering/error.hpp"
#include "rendering/ignition.hpp"

namespace mcd::plan {
namespace {

using rendering::AccountRule;
using rendering::MachineConfig;

// A validation is given no ledger. It needs to know only how the accounts were applied, and which were made.
Ledger ledger_for_validation(const fsops::Root& root) {
  try {
    const auto stored = load_ledger(root).value_or(Ledger());
    Ledger ledger{.config = stored.config};
    if (stored.accounts) ledger.accounts = {.users = stored.accounts->users, .groups = stored.accounts->groups};
    return ledger;
  } catch (const DamagedRecord&) {
    return {};
  } catch (const fsops::Error&) {
    return {};
  }
}

bool takes_all_accounts(const fsops::Root& root, const PlanRequest& request, const Ledger& ledger) {
  const auto& config = *request.target.config;
  const auto* previous = request.previous ? request.previous->config.get() : nullptr;
  if (request.is_additive() || request.in_cluster() || root.inspect(paths::hosted_config)) return false;
  if (rendering::account_rule_for(previous, config) == AccountRule::core_only) return false;
  if (request.only()) return ledger.accounts.has_value();
  if (ledger.accounts || !request.previous || !same_content(*request.previous, request.target)) return true;
  // Whatever applied the current config skipped its other accounts, and people may have looked after them since.
  return ledger.config.empty() ? !root.inspect(paths::current_config) : ledger.config != config.name;
}

WantedAccounts accounts_of(const MachineConfig& config, bool is_core_only) {
  WantedAccounts accounts;
  if (is_core_only) {
    if (config.core != rendering::CoreUser())
      accounts.users.push_back({core_user, config.core.ssh_keys, config.core.password_hash});
    return accounts;
  }
  for (const auto& name : config.user_order) {
    accounts.users.push_back(*std::ranges::lower_bound(config.users, name, {}, &rendering::User::name));
  }
  accounts.groups = config.groups;
  return accounts;
}

bool has_password(const WantedAccounts& accounts) {
  return std::ranges::any_of(accounts.users, [](const auto& user) { return user.password_hash.has_value(); });
}

bool writes_whole(const MachineConfig& config, const std::string& path) {
  const auto* file = config.file_at(path);
  return file != nullptr ? !file->keeps_content : std::ranges::count(config.links, path, &rendering::Link::path) != 0;
}

}  // namespace

AccountPlan::AccountPlan(const fsops::Root& root, const PlanRequest& request)
    : root_(root), request_(request), config_(*request.target.config) {
  const bool is_validation = is<intent::Validate>(request.intent);
  const Ledger ledger = is_validation ? ledger_for_validation(root)
                                      : Ledger{.config = request.ledger.config, .accounts = request.ledger.accounts};
  asked_.is_core_only = !takes_all_accounts(root, request, ledger);
  asked_.additive = request.is_additive();
  asked_.wanted = accounts_of(config_, asked_.is_core_only);
  if (request.previous) asked_.previous = accounts_of(*request.previous->config, asked_.is_core_only);
  asked_.is_recorded = ledger.accounts.has_value();
  asked_.record = ledger.accounts.value_or(AccountRecord());
  if (const auto& hash = request.ledger.original_password_hash) asked_.record.originals[user_hashes][core_user] = *hash;
  read_files();
  decision_ = decide(asked_);
  refuse_new_obstacles();
  refuse_to_edit_originals();
}

void AccountPlan::read_files() {
  const auto read = [&](const char* path) {
    auto content = root_.read(path);
    if (!content) return;
    before_.tables.emplace(path, *content);
    texts_[path] = std::move(*content);
  };
  for (const auto* kind : {&AccountFiles::users, &AccountFiles::groups}) {
    read(kind->list);
    read(kind->shipped);
    try {
      read(kind->secrets);
    } catch (const fsops::Error& error) {
      // Other users may compare a node with a config that has no password.
      if (error.code() != EACCES || (kind == &AccountFiles::users && has_password(asked_.wanted))) throw;
    }
  }
  if (!manages_all()) return;
  // In Ignition too, a config's own file takes the place of what useradd wrote there.
  for (const char* path : {AccountFiles::subuid, AccountFiles::subgid}) {
    if (!writes_whole(config_, path)) read(path);
  }
  for (const char* path : AccountFiles::writable) {
    const auto* file = config_.file_at(path);
    if (file != nullptr && file->keeps_content) before_.appended.emplace(path, file->content);
  }
  const auto setting = [&](const char* path) {
    try {
      return root_.read(path).value_or("");
    } catch (const fsops::Error& error) {
      if (error.code() != EACCES) throw;
      return std::string();
    }
  };
  asked_.defaults = parse_account_defaults(setting("/etc/login.defs"), setting("/etc/default/useradd"));
}

// Whether two spellings are one directory is for the disk to say.
AccountDecision AccountPlan::decide(const AccountRequest& asked) const {
  auto decision = decide_accounts(before_, asked);
  for (const auto& user : asked.wanted.users) {
    const auto* row = before_.find(AccountFiles::users, user.name);
    if (row == nullptr || user.home.empty() || !user.should_exist || user.home == row->at(column::home)) continue;
    const auto physical = [&](const std::string& path) { return root_.resolve(rendering::simplest_path(path)); };
    if (fits_account_field(user.home) && physical(user.home) == physical(row->at(column::home))) continue;
    decision.object(AccountFiles::users, user.name, "homeDir",
                    fmt::format("the user's home is {}, and the agent moves none; give that path, or run `usermod "
                                "--move-home --home` first",
                                text::quoted(row->at(column::home))));
  }
  return decision;
}

void AccountPlan::refuse_new_obstacles() const {
  if (decision_.obstacles.empty() || request_.goes_back()) return;
  std::vector<AccountObstacle> inherited;
  if (asked_.previous) {
    auto earlier = asked_;
    earlier.wanted = *asked_.previous;
    inherited = decide(earlier).obstacles;
  }
  std::vector<std::string> causes;
  for (const auto& obstacle : decision_.obstacles) {
    if (obstacle.reason != Gap::Reason::flawed || std::ranges::count(inherited, obstacle) != 0) continue;
    causes.push_back(fmt::format("{}: {}: {}", config_.source, obstacle.field, obstacle.cause));
  }
  if (!causes.empty()) throw rendering::ConfigError(text::joined(causes, "; "));
}

bool AccountPlan::gets_original_back(const std::string& path) const {
  return request_.previous && writes_whole(*request_.previous->config, path) && !writes_whole(config_, path);
}

// The decision was made on the previous config's file, and the original may have other accounts.
void AccountPlan::refuse_to_edit_originals() const {
  for (const auto& [path, edit] : decision_.edits) {
    if (!manages_all() || request_.goes_back() || !gets_original_back(path)) continue;
    throw rendering::ConfigError(
        fmt::format("{}: the update puts the original {} back, and also changes an account in it ({}); apply the two "
                    "changes one after the other",
                    config_.source, path, text::printable(edit.differences.front())));
  }
}

std::optional<std::uint32_t> AccountPlan::id_of(const std::string& name, bool is_user) const {
  const auto* row = decision_.files.find(is_user ? AccountFiles::users : AccountFiles::groups, name);
  if (row != nullptr) return row->number(column::id);
  return name == "root" ? std::optional(0U) : std::nullopt;
}

// Upstream's backups, and people's drift policies, name core's keys by way of /home.
std::string AccountPlan::spelled_home(const std::string& user, const std::string& home) const {
  auto usual = fsops::join("/home", user);
  if (!manages_all()) return usual;
  auto path = rendering::simplest_path(home);
  return is_valid_account_name(user) && root_.resolve(usual) == root_.resolve(path) ? usual : path;
}

std::vector<Home> AccountPlan::homes_of(const MachineConfig& config) const {
  const bool is_target = &config == &config_;
  std::vector<Home> homes;
  for (const auto& user : accounts_of(config, asked_.is_core_only).users) {
    const auto* row = (is_target ? decision_.files : before_).find(AccountFiles::users, user.name);
    const bool is_made = manages_all() && decision_.record.users.present.contains(user.name) && !user.no_create_home;
    if (row == nullptr || !user.should_exist || (user.ssh_keys.empty() && !is_made)) continue;
    const auto uid = row->number(column::id).value_or(0);
    homes.push_back({spelled_home(user.name, row->at(column::home)), uid,
                     row->number(column::primary_group).value_or(uid), user.ssh_keys, is_made});
  }
  return homes;
}

bool AccountPlan::is_in_var(const Home& home) const {
  return fsops::is_within(root_.resolve(home.path, fsops::Follow::all), "/var");
}

std::vector<Entry> AccountPlan::key_entries_of(const MachineConfig& config) const {
  // A machine keeps its image's file up to date, or a boot would bring back the keys of a user who has left.
  const bool has_file = manages_all() && root_.inspect(homes_at_boot);
  const bool is_image = manages_all() && request_.is_os_image;
  std::vector<Entry> entries;
  std::vector<Home> at_boot;
  for (Home& home : homes_of(config)) {
    const bool is_listed = (has_file || is_image) && is_in_var(home);
    if (!is_listed || !is_image) std::ranges::move(key_entries(home), std::back_inserter(entries));
    if (!is_listed) continue;
    home.path = root_.resolve(home.path, fsops::Follow::all);
    at_boot.push_back(std::move(home));
  }
  if (has_file || (!at_boot.empty() && &config == &config_)) {
    entries.push_back(homes_at_boot_entry(at_boot, asked_.defaults, root_.exists(asked_.defaults.skeleton)));
  }
  return entries;
}

std::vector<Entry> AccountPlan::unclaimed_entries() const {
  std::vector<Entry> entries;
  const bool has_accounts = manages_all() && std::ranges::any_of(config_.provisioning, [](const auto& section) {
                              return rendering::is_about_accounts(section.first);
                            });
  for (const std::string path : AccountFiles::writable) {
    if (!texts_.contains(path)) continue;
    const bool is_changed = decision_.edits.contains(path);
    // One that is right already is still watched, and can be named to `repair`.
    const bool is_compared = path == shadow_path
                                 ? decision_.record.originals.contains(user_hashes)
                                 : has_accounts && !writes_whole(config_, path) && !gets_original_back(path) &&
                                       (path == AccountFiles::users.list || path == AccountFiles::groups.list);
    if (!is_changed && !is_compared) continue;
    auto edit = is_changed ? decision_.edits.at(path) : AccountEdit();
    edit.base = texts_.at(path);
    edit.planned = is_changed ? decision_.files.tables.at(path).text() : edit.base;
    entries.push_back({.path = path,
                       .role = Role::account_file,
                       .type = fsops::Type::file,
                       .data = make_data(edit.planned),
                       .metadata = root_.inspect(path, fsops::Follow::all).metadata,
                       .account_edit = std::make_shared<const AccountEdit>(std::move(edit))});
  }
  for (const Home& home : homes_of(config_)) {
    if (manages_all() && request_.is_os_image && is_in_var(home)) continue;
    std::ranges::move(new_home_entries(root_, home, asked_.defaults), std::back_inserter(entries));
  }
  return entries;
}

bool AccountPlan::is_in_scope() const {
  return !request_.only() ||
         std::ranges::any_of(AccountFiles::writable, [&](const char* path) { return is_in(*request_.only(), path); });
}

bool AccountPlan::is_repaired(const std::string& path) const {
  return request_.only() && std::ranges::any_of(homes_of(config_), [&](const Home& home) {
           const auto is_in_home = [&](const std::string& named) { return fsops::is_within(named, home.path); };
           return is_in_home(path) && std::ranges::any_of(*request_.only(), is_in_home);
         });
}

void AccountPlan::report_to(Plan& plan) const {
  auto record = decision_.record;
  if (!is_in_scope()) {
    record.users = asked_.record.users;
    record.groups = asked_.record.groups;
    record.memberships = asked_.record.memberships;
  }
  for (const char* key : {user_hashes, group_hashes}) {
    for (auto& [name, hash] : record.originals[key]) {
      if (request_.is_os_image && hash.find('$') != std::string::npos) hash = "*";
    }
  }
  // Format 1 has core's hash there.
  if (auto core = record.originals[user_hashes].extract(core_user)) plan.ledger.original_password_hash = core.mapped();
  std::erase_if(record.originals, [](const auto& field) { return field.second.empty(); });
  const bool has_accounts = !config_.users.empty() || !config_.groups.empty();
  if ((manages_all() && has_accounts) || record != AccountRecord()) plan.ledger.accounts = std::move(record);

  for (const auto& [section, value] : config_.provisioning) {
    if (manages_all() || !rendering::is_about_accounts(section)) continue;
    plan.gaps.push_back({"", Gap::Reason::provisioning, "ignition." + section});
  }
  const bool lacks_core = decision_.files.find(AccountFiles::users, core_user) == nullptr;
  const auto core_field = [&](const char* field) { return account_field_name(AccountFiles::users, core_user, field); };
  const auto is_objected = [&](const char* field) {
    return std::ranges::count(decision_.obstacles, AccountObstacle{core_field(field), "", Gap::Reason::no_account}) !=
           0;
  };
  const bool skips_core = manages_all() ? is_objected("") : lacks_core;
  if (skips_core && !config_.core.ssh_keys.empty()) {
    plan.warnings.emplace_back("this root has no core user, so the SSH keys are skipped");
    plan.gaps.push_back({"", Gap::Reason::no_account, "sshAuthorizedKeys"});
  }
  if ((skips_core || is_objected(user_hashes)) && config_.core.password_hash) {
    plan.warnings.emplace_back("this root has no core user or no /etc/shadow, so the password hash is skipped");
    plan.gaps.push_back({"", Gap::Reason::no_account, "passwordHash"});
  }
  for (const auto& [field, cause, reason] : decision_.obstacles) {
    const bool is_told = reason == Gap::Reason::no_account && config_.core != rendering::CoreUser() &&
                         (field == core_field("") || field == core_field(user_hashes));
    if (is_told) continue;
    plan.gaps.push_back({"", reason, field});
    if (!cause.empty()) plan.warnings.push_back(fmt::format("{}: {}: {}", config_.source, field, cause));
  }
}

}  // namespace mcd::plan
