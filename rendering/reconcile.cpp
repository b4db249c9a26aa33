#include "rendering/reconcile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/error.hpp"
#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

bool differs(const MachineConfig& current, const MachineConfig& wanted, const std::string& section) {
  const auto value_in = [&](const MachineConfig& config) {
    const auto found = config.provisioning.find(section);
    return found == config.provisioning.end() ? std::string_view() : found->second;
  };
  return value_in(current) != value_in(wanted);
}

// Once anything about the users changes, they must be none at all, or core with only keys or a password hash.
void add_passwd_causes(const MachineConfig& current, const MachineConfig& wanted, std::vector<Forbidden>& causes) {
  const auto add = [&](const char* section, const char* cause) {
    causes.push_back({std::string("ignition.") + section, std::string("invalid passwd change(s): ") + cause});
  };
  if (differs(current, wanted, "passwd.groups"))
    add("passwd.groups", "ignition Passwd Groups section contains changes");
  if (current.core == wanted.core && current.empty_core_user == wanted.empty_core_user &&
      !differs(current, wanted, other_users) && !differs(current, wanted, other_core_fields)) {
    return;
  }
  if (wanted.provisioning.contains(other_users)) {
    add(other_users, "ignition passwd user section contains unsupported changes: non-core user");
  }
  if (wanted.empty_core_user) {
    add(other_core_fields,
        "ignition passwd user section contains unsupported changes: user must be core and have 1 or more sshKeys");
  } else if (wanted.provisioning.contains(other_core_fields)) {
    add(other_core_fields,
        "SSH keys and password hash are not reconcilable: core may set only sshAuthorizedKeys and passwordHash");
  }
}

// Also when neither has one there.
template <typename Entry>
bool have_same_entry(const std::vector<Entry>& before, const std::vector<Entry>& after, const std::string& path) {
  const auto old = std::ranges::find(before, path, &Entry::path);
  const auto now = std::ranges::find(after, path, &Entry::path);
  return old == before.end() ? now == after.end() : now != after.end() && *old == *now;
}

}  // namespace

bool is_inherited(const Objection& objection, const MachineConfig* current, const MachineConfig& wanted) {
  if (current == nullptr) return false;
  const auto is_same = [&](const Objection& old) {
    return old.path == objection.path && old.declared == objection.declared;
  };
  return (std::ranges::any_of(current->refusals, is_same) || std::ranges::any_of(current->wrong_hashes, is_same)) &&
         have_same_entry(current->files, wanted.files, objection.path) &&
         have_same_entry(current->directories, wanted.directories, objection.path) &&
         have_same_entry(current->links, wanted.links, objection.path);
}

void refuse_new_mistakes(const MachineConfig* current, const MachineConfig& wanted) {
  std::string causes;
  for (const Objection& mistake : wanted.mistakes) {
    const auto is_same = [&](const Objection& old) {
      return old.path == mistake.path && old.declared == mistake.declared;
    };
    if (current == nullptr || std::ranges::none_of(current->mistakes, is_same)) causes += mistake.message + "; ";
  }
  if (!causes.empty()) throw ConfigError(causes + "if that is what you mean, pass --force");
}

std::vector<Forbidden> forbidden_fields(const MachineConfig& current, const MachineConfig& wanted,
                                        const std::set<std::string>& storage_overrides) {
  std::vector<Forbidden> causes;
  add_passwd_causes(current, wanted, causes);
  if (differs(current, wanted, "kernelArguments")) {
    causes.push_back({"ignition.kernelArguments", "ignition kargs section contains changes"});
  }
  const auto check_storage = [&](const std::string& section, const char* override_name) {
    if (!storage_overrides.contains(override_name) && differs(current, wanted, "storage." + section)) {
      causes.push_back({"ignition.storage." + section, fmt::format("ignition {} section contains changes", section)});
    }
  };
  check_storage("disks", "Disks");
  check_storage("filesystems", "FileSystems");
  check_storage("raid", "Raid");
  if (current.os.fips != wanted.os.fips) {
    causes.push_back({"fips", "detected change to FIPS flag; refusing to modify FIPS on a running cluster"});
  }
  return causes;
}

std::vector<std::string> forbidden_changes(const MachineConfig& current, const MachineConfig& wanted,
                                           const std::set<std::string>& storage_overrides) {
  std::vector<std::string> causes;
  for (auto& forbidden : forbidden_fields(current, wanted, storage_overrides))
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
                        const std::set<std::string>& storage_overrides) {
  std::vector<std::string> causes;
  if (current != nullptr) causes = forbidden_changes(*current, wanted, storage_overrides);
  for (const Objection& refusal : wanted.refusals) {
    if (!is_inherited(refusal, current, wanted)) causes.push_back(refusal.message);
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
