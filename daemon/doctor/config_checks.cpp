#include "daemon/doctor/config_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/kube/download.hpp"
#include "daemon/os/arguments.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/words.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::doctor {
namespace {

using rendering::MachineConfig;

constexpr const char* config_check = "config";

void list_flaws(const plan::Flaws& flaws, const MachineConfig& current, const MachineConfig& wanted,
                Problems& problems) {
  const auto delta = rendering::delta_between(current, wanted);
  for (const auto& flaw : flaws.all) {
    const bool is_inherited = rendering::is_inherited(flaw, current, delta);
    const auto outcome = is_inherited ? flaw.consequence + ", but an update that changes the entry must mend this too"
                                      : "the node would refuse the config, since the entry is new or changed";
    problems.push_back({config_check, flaw.entry, flaw.text() + "; " + outcome, flaw.remedy, is_inherited});
  }
}

void list_forbidden_changes(const MachineConfig& current, const MachineConfig& wanted, Problems& problems) {
  for (const auto& cause :
       rendering::forbidden_changes(current, wanted, {}, rendering::account_rule_for(&current, wanted))) {
    problems.push_back({config_check, "", fmt::format("{}: compared with {}: {}", wanted.source, current.name, cause),
                        "take that change back, or provision the node anew; a change to disks, filesystems or RAID "
                        "passes where the MachineConfiguration overrides that check"});
  }
}

// The OS stops at its first objection, so each argument and extension is put to it alone. Each is a warning if the node
// has it already.
Problems os_objections(const rendering::OsSpec& current, const MachineConfig& wanted) {
  Problems found;
  for (const auto& argument : wanted.os.kernel_arguments) {
    const bool is_inherited = os::has(current.kernel_arguments, argument);
    attempt(found, {config_check, "", "", "correct that argument, or remove it", is_inherited},
            [&] { os::check_arguments({.to = {.kernel_arguments = {argument}}}, {}, os::BootLoader::zipl); });
  }
  // Not alone, since a single quote can span several.
  for (const auto& [argument, cause] : os::boot_faults(wanted.os.kernel_arguments, os::BootLoader::grub)) {
    if (std::ranges::count(argument, '"') % 2 != 0) continue;  // Named above.
    found.push_back({config_check, "", text::printable(fmt::format("kernelArguments: {} {}", argument, cause)),
                     "correct that argument, or remove it", os::has(current.kernel_arguments, argument)});
  }
  for (const auto& name : os::unknown_extensions(wanted.os.extensions)) {
    found.push_back({config_check, "", os::describe_unknown_extension(name),
                     "correct or remove that extension, or use a release of mcd-agent that knows it",
                     os::has(current.extensions, name)});
  }
  return found;
}

void list_os_objections(os::System* system, const plan::Target& current, const plan::Config& wanted,
                        Problems& problems) {
  Problems refusal;
  if (system != nullptr) {
    attempt(refusal, {config_check, "", "", "correct that field, or give the node what it lacks"}, [&] {
      system->check(plan::transition_to({wanted, current.image}, current.config->os));
    });
  }
  auto found = os_objections(current.config->os, *wanted);
  // Whether they count depends on the node: one with no ostree, or on a layered image, skips some fields.
  for (auto& problem : found) problem.is_warning = problem.is_warning || refusal.empty();
  if (std::ranges::all_of(found, &Problem::is_warning)) found.insert(found.end(), refusal.begin(), refusal.end());
  for (auto& problem : found) {
    problem.message = fmt::format("{}: {}", wanted->source, problem.message);
    problems.push_back(std::move(problem));
  }
}

void explain_strict_findings(const plan::Plan& validation, Problems& problems) {
  const auto count = std::ranges::count(validation.findings, plan::Finding::Severity::strict, &plan::Finding::severity);
  if (count == 0) return;
  problems.push_back({config_check, "",
                      fmt::format("machine-config-daemon ignores {} of the differences, such as owners and SSH keys; "
                                  "those degrade the node only under `start --strict`",
                                  count),
                      "`mcd-agent --once --output json` gives them the severity `strict`", true});
}

bool is_sound_but_for_redaction(std::string_view bytes, const std::string& source, std::string_view name) {
  try {
    rendering::parse_machine_config(bytes, source,
                                    {.name = name, .redacted = rendering::Redacted::accept, .is_new = true});
    return true;
  } catch (const rendering::ConfigError&) {
    return false;
  }
}

}  // namespace

Candidate read_candidate(std::string_view bytes, const std::string& source, std::string_view name) {
  Candidate candidate;
  kube::Downloads downloads;
  try {
    candidate.config = std::make_shared<const MachineConfig>(
        rendering::salvage_machine_config(bytes, source, candidate.errors, name, &downloads));
  } catch (const rendering::ConfigError& error) {
    candidate.errors.emplace_back(error.what());
  }
  // Without its contents every file would seem to have drifted.
  if (!candidate.errors.empty() && is_sound_but_for_redaction(bytes, source, name)) {
    return {.errors = {candidate.errors.front()}};
  }
  return candidate;
}

void check_candidate(const host::Machine& machine, const Candidate& candidate, Survey& survey) {
  auto& problems = survey.problems;
  for (const auto& error : candidate.errors) {
    problems.push_back({config_check, "", error,
                        "correct that in the MachineConfig that it comes from; the agent cannot use the config until "
                        "then, even on a node that holds it"});
  }
  if (!candidate.config) return;
  const MachineConfig& wanted = *candidate.config;
  // A node with no record of its own takes the config that the cluster names as the current one.
  const auto current = survey.current.value_or(plan::Target{candidate.config});

  plan::Flaws flaws;
  if (survey.validation) {
    flaws = survey.validation->flaws;
    explain_strict_findings(*survey.validation, problems);
  } else {
    plan::add_own_flaws(wanted, {}, flaws);
  }
  list_flaws(flaws, *current.config, wanted, problems);
  // An entry that was left out would pass for a change.
  if (candidate.errors.empty()) list_forbidden_changes(*current.config, wanted, problems);
  list_os_objections(machine.os(), current, candidate.config, problems);
}

}  // namespace mcd::doctor
