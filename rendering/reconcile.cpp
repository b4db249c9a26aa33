#include "rendering/reconcile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/error.hpp"
#include "rendering/message.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::rendering {
namespace {

// A cluster's rule: once anything about the users changes, they must be none at all, or core with only keys or a
// password hash.
void add_user_causes(const std::vector<User>& users, std::vector<Forbidden>& causes) {
  const auto add = [&](const char* section, const char* cause) {
    causes.push_back({std::string("ignition.") + section, std::string("invalid passwd change(s): ") + cause});
  };
  const auto core = std::ranges::find(users, "core", &User::name);
  if (users.size() > (core == users.end() ? 0 : 1)) {
    add(other_users, "ignition passwd user section contains unsupported changes: non-core user");
  }
  if (core == users.end()) return;
  if (core->ssh_keys.empty() && !core->password_hash) {
    add(other_core_fields,
        "ignition passwd user section contains unsupported changes: user must be core and have 1 or more sshKeys");
  } else if (!core->other_fields.empty()) {
    add(other_core_fields,
        "SSH keys and password hash are not reconcilable: core may set only sshAuthorizedKeys and passwordHash");
  }
}

bool has_repeat(const std::vector<Diagnostic>& list, const Diagnostic& diagnostic) {
  return std::ranges::any_of(list, [&](const Diagnostic& old) { return old.repeats(diagnostic); });
}

}  // namespace

bool is_inherited(const Diagnostic& flaw, const MachineConfig& current, const ConfigDelta& delta) {
  const auto is_changed = [&](const Change& part) { return delta.has(part.subject, part.name); };
  if (!flaw.parts.empty()) return std::ranges::none_of(flaw.parts, is_changed);
  return !delta.has(Change::Subject::path, flaw.entry) &&
         (has_repeat(current.refusals, flaw) || has_repeat(current.wrong_hashes, flaw));
}

void refuse_new_mistakes(const std::vector<Diagnostic>& mistakes, const std::vector<Diagnostic>& known) {
  constexpr std::size_t most_named = 10;
  std::string causes;
  std::size_t count = 0;
  for (const Diagnostic& mistake : mistakes) {
    if (has_repeat(known, mistake)) continue;
    if (++count <= most_named) causes += mistake.text() + "; ";
  }
  if (count != 0) throw ConfigError(causes + "correct that, or pass --force if it is what you mean");
}

AccountRule account_rule_for(const MachineConfig* current, const MachineConfig& wanted) {
  const bool is_clusters = is_rendered(wanted) || (current != nullptr && is_rendered(*current));
  return is_clusters ? AccountRule::core_only : AccountRule::any_account;
}

std::vector<Forbidden> forbidden_account_fields(const MachineConfig& current, const MachineConfig& wanted) {
  const auto groups_of = [](const MachineConfig& config) {
    const auto found = config.provisioning.find("passwd.groups");
    return found == config.provisioning.end() ? std::string() : found->second;
  };
  std::vector<Forbidden> causes;
  if (groups_of(current) != groups_of(wanted)) {
    causes.push_back(
        {"ignition.passwd.groups", "invalid passwd change(s): ignition Passwd Groups section contains changes"});
  }
  if (current.users != wanted.users) add_user_causes(wanted.users, causes);
  return causes;
}

std::vector<Forbidden> forbidden_fields(const MachineConfig& current, const MachineConfig& wanted,
                                        const std::set<std::string>& storage_overrides, AccountRule rule) {
  const ConfigDelta delta = delta_between(current, wanted);
  auto causes = rule == AccountRule::core_only ? forbidden_account_fields(current, wanted) : std::vector<Forbidden>();
  const auto check = [&](const std::string& section, std::string cause) {
    if (delta.settings.contains("ignition." + section)) causes.push_back({"ignition." + section, std::move(cause)});
  };
  if (!current.is_for_one_machine && !wanted.is_for_one_machine) {
    check("kernelArguments", "ignition kargs section contains changes");
  }
  for (const auto& [section, name] : {std::pair("disks", "Disks"), {"filesystems", "FileSystems"}, {"raid", "Raid"}}) {
    if (storage_overrides.contains(name)) continue;
    check(fmt::format("storage.{}", section), fmt::format("ignition {} section contains changes", section));
  }
  if (delta.has(Change::Subject::os, "fips")) {
    causes.push_back({"fips", "detected change to FIPS flag; refusing to modify FIPS on a running cluster"});
  }
  return causes;
}

std::vector<std::string> forbidden_changes(const MachineConfig& current, const MachineConfig& wanted,
                                           const std::set<std::string>& storage_overrides, AccountRule rule) {
  std::vector<std::string> causes;
  for (auto& forbidden : forbidden_fields(current, wanted, storage_overrides, rule))
    causes.push_back(std::move(forbidden.cause));
  return causes;
}

std::vector<Forbidden> fields_forbidden_by_controller(const MachineConfig& current, const MachineConfig& wanted) {
  std::vector<Forbidden> causes;
  if (current.directories != wanted.directories) {
    causes.push_back({"ignition.storage.directories", "ignition directories section contains changes"});
  }
  if (current.links != wanted.links && !wanted.links.empty()) {
    causes.push_back({"ignition.storage.links", "ignition links section contains changes"});
  }
  return causes;
}

void check_reconcilable(const MachineConfig* current, const MachineConfig& wanted,
                        const std::set<std::string>& storage_overrides, AccountRule rule) {
  std::vector<std::string> causes;
  if (current != nullptr) causes = forbidden_changes(*current, wanted, storage_overrides, rule);
  const bool may_inherit = current != nullptr && !wanted.refusals.empty();
  const ConfigDelta delta = may_inherit ? delta_between(*current, wanted) : ConfigDelta();
  for (const Diagnostic& refusal : wanted.refusals) {
    if (!may_inherit || !is_inherited(refusal, *current, delta)) causes.push_back(refusal.cause);
  }
  if (causes.empty()) return;

  std::string message = fmt::format("can't reconcile config {} with {}",
                                    current != nullptr ? escaped(current->name) : "(none)", escaped(wanted.name));
  const char* separator = ": ";
  for (const std::string& cause : causes) {
    message.append(separator).append(cause);
    separator = "; ";
  }
  throw Unreconcilable(message);
}

}  // namespace mcd::rendering
