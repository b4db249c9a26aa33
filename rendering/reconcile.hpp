#pragma once

#include <set>
#include <string>
#include <vector>

#include "rendering/delta.hpp"

namespace mcd::rendering {

// Whether `current` has that flaw too, in entries that the update leaves as they are.
bool is_inherited(const Diagnostic& flaw, const MachineConfig& current, const ConfigDelta& delta);

// For a person's own command. Throws ConfigError, naming --force, with the mistakes that repeat none of `known`.
void refuse_new_mistakes(const std::vector<Diagnostic>& mistakes, const std::vector<Diagnostic>& known);

struct Forbidden {
  std::string field;  // As `diff` names it.
  std::string cause;
};

// Which accounts a node manages: a cluster's has only core's keys and password.
enum class AccountRule { core_only, any_account };

// As far as the configs tell: a rendered one is a cluster's. `current` may be null.
AccountRule account_rule_for(const MachineConfig* current, const MachineConfig& wanted);
// Each change to the users and groups that a cluster refuses.
std::vector<Forbidden> forbidden_account_fields(const MachineConfig& current, const MachineConfig& wanted);

// Each change between the two that only provisioning can make.
std::vector<Forbidden> forbidden_fields(const MachineConfig& current, const MachineConfig& wanted,
                                        const std::set<std::string>& storage_overrides,
                                        AccountRule rule = AccountRule::core_only);
// Their causes.
std::vector<std::string> forbidden_changes(const MachineConfig& current, const MachineConfig& wanted,
                                           const std::set<std::string>& storage_overrides = {},
                                           AccountRule rule = AccountRule::core_only);

// Each further change that the render controller refuses, although this agent can make it.
std::vector<Forbidden> fields_forbidden_by_controller(const MachineConfig& current, const MachineConfig& wanted);

// Throws Unreconcilable, "can't reconcile config <old> with <new>: ...", with every cause: the forbidden changes, and
// the refusals that are not inherited. `storage_overrides` holds any of "Disks", "FileSystems" and "Raid".
void check_reconcilable(const MachineConfig* current, const MachineConfig& wanted,
                        const std::set<std::string>& storage_overrides = {}, AccountRule rule = AccountRule::core_only);

}  // namespace mcd::rendering
