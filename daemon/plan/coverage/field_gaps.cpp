#include "daemon/plan/coverage/field_gaps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/os/boot.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/release.hpp"
#include "daemon/plan/accounts/account_decision.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::plan {
namespace {

using GapReason = Gap::Reason;
// The fields that a config sets. The values are only for comparing, and may be secret.
using FieldValues = std::map<std::string, std::string>;

FieldValues os_fields_of(const Target& target) {
  const auto& os = target.config->os;
  FieldValues fields{{"osImageURL", target.image.empty() ? os.image : target.image},
                     {"kernelArguments", text::joined(os.kernel_arguments, " ")},
                     {"kernelArguments.shouldNotExist", text::joined(os.forbidden_arguments, " ")},
                     {"kernelType", os.kernel_type == "default" ? "" : os.kernel_type},
                     {"extensions", text::joined(os.extensions, " ")},
                     {"fips", os.fips ? "true" : ""}};
  std::erase_if(fields, [](const auto& field) { return field.second.empty(); });
  return fields;
}

FieldValues fields_of(const Target& target) {
  auto fields = os_fields_of(target);
  for (const auto& [section, value] : target.config->provisioning) fields["ignition." + section] = value;
  fields["sshAuthorizedKeys"] = text::joined(target.config->core.ssh_keys, "\n");
  fields["passwordHash"] = target.config->core.password_hash.value_or("");
  const auto add_account = [&](const AccountFiles::Kind& kind, const std::string& name, bool should_exist,
                               const std::string& hash) {
    fields[account_field_name(kind, name, should_exist ? "" : "shouldExist")] = "set";
    fields[account_field_name(kind, name, user_hashes)] = hash;
  };
  for (const auto& user : target.config->users) {
    add_account(AccountFiles::users, user.name, user.should_exist, user.password_hash.value_or(""));
  }
  for (const auto& group : target.config->groups) {
    add_account(AccountFiles::groups, group.name, group.should_exist, group.password_hash);
  }
  return fields;
}

}  // namespace

std::vector<Gap> gaps_of_os_fields(const Target& target, Gap::Reason reason) {
  std::vector<Gap> gaps;
  for (const auto& [field, value] : os_fields_of(target)) gaps.push_back({"", reason, field});
  return gaps;
}

void add_field_gaps(const fsops::Root& root, const os::System* system, Plan& plan) {
  const auto& config = *plan.target.config;
  if (system == nullptr) {
    const auto bakes_arguments = [](const auto& item) { return item.second.role == Role::kernel_arguments; };
    for (auto& gap : gaps_of_os_fields(plan.target, GapReason::no_ostree)) {
      if (gap.field == "kernelArguments" && std::ranges::any_of(plan.desired, bakes_arguments)) continue;
      plan.gaps.push_back(std::move(gap));
    }
  } else {
    if (config.os.fips && !(system->is_booted() && os::fips_enabled(root).has_value())) {
      plan.gaps.push_back({"", GapReason::no_kernel, "fips"});
    }
    for (auto& gap : gaps_of_os_fields(plan.target, GapReason::no_extensions)) {
      const bool is_of_packages = (gap.field == "kernelType" || gap.field == "extensions") && plan.target.image.empty();
      if (is_of_packages && !os::read_release(root).is_enterprise_coreos()) plan.gaps.push_back(std::move(gap));
    }
    for (const auto& name : os::unknown_extensions(config.os.extensions)) {
      plan.gaps.push_back({"", GapReason::flawed, "extensions." + name});
    }
  }
  for (const auto& [section, value] : config.provisioning) {
    if (rendering::is_about_accounts(section)) continue;  // The accounts' plan knows whether it skips them.
    plan.gaps.push_back({"", GapReason::provisioning, "ignition." + section});
  }
}

std::vector<Gap> gaps_introduced_by(const Plan& plan, bool was_provisioned) {
  auto before = plan.previous ? fields_of(*plan.previous) : FieldValues();
  auto after = fields_of(plan.target);
  std::vector<Gap> introduced;
  for (const Gap& gap : plan.gaps) {
    if (before[gap.field] == after[gap.field]) continue;
    // A change to any other section has been refused already, unless the disruption policy's overrides allow it.
    const bool is_excused = plan.previous ? gap.field != "ignition.storage.luks" : was_provisioned;
    if (gap.reason != GapReason::provisioning || !is_excused) introduced.push_back(gap);
  }
  return introduced;
}

void refuse_what_cannot_be_carried_out(const fsops::Root& root, const Plan& plan) {
  std::vector<std::string> causes;
  for (const Gap& gap : gaps_introduced_by(plan, root.exists(paths::ignition_result))) {
    causes.push_back(fmt::format("{}, because {}", gap.field, text_of(gap.reason).explanation));
  }
  if (causes.empty()) return;
  throw rendering::ConfigError(fmt::format(
      "{}: this machine cannot carry out {}; take that out of the config, or pass --force to apply the rest",
      plan.target.config->source, text::joined(causes, "; nor ")));
}

}  // namespace mcd::plan
