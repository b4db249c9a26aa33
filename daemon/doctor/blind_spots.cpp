// What a node that matches its config can still have wrong. Each of these is only a warning.
#include <fmt/core.h>

#include <algorithm>

#include "daemon/doctor/checks.hpp"
#include "daemon/doctor/dropins.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "systemd/install.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::doctor {
namespace {

std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t most_named = 5;
  const auto count = names.size();
  names.resize(std::min(count, most_named));
  return text::joined(names, ", ") + (count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

// A config can also deliver a unit or a drop-in as a plain file.
std::set<std::string> managed_units(const plan::Plan& validation) {
  const auto& config = *validation.target.config;
  std::set<std::string> units;
  for (const auto& file : config.files) {
    auto path = fsops::parent_of(file.path);
    if (path == systemd::config_directory) {
      units.insert(fsops::name_of(file.path));
    } else if (path.ends_with(".d") && fsops::parent_of(path) == systemd::config_directory) {
      path.resize(path.size() - 2);
      units.insert(fsops::name_of(path));
    }
  }
  for (const auto& unit : config.units) {
    units.insert(unit.name);
    if (unit.mask.value_or(false)) units.erase(unit.name);
  }
  std::erase_if(units, [](const auto& unit) { return !systemd::UnitName::parse(unit); });
  return units;
}

// A policy that the config delivers is the pool's own choice, and everyone who reads the config can see it.
void check_local_policy(const fsops::Root& root, const plan::Plan& validation, Problems& problems) {
  using Rule = plan::DriftPolicy::Rule;
  std::set<std::string> hidden;
  for (const auto& [physical, entry] : validation.desired) {
    if (entry.path == paths::settings) return;
    const auto rule = validation.drift_policy.rule_for(entry.path);
    if ((rule == Rule::ignore || rule == Rule::create_only) && !paths::is_rotated(entry.path))
      hidden.insert(entry.path);
  }
  if (hidden.empty()) return;
  std::set<std::string> differing;
  for (const auto& finding :
       plan::plan_paths(root, {.target = validation.target, .previous = validation.target}).findings) {
    if (hidden.contains(finding.path)) differing.insert(finding.path);
  }
  // Even with "create-only", a path that is missing is reported.
  for (const auto& finding : validation.findings) differing.erase(finding.path);
  const auto state = differing.empty() ? "no change is hidden now"
                                       : "it now hides changes to " + first_few({differing.begin(), differing.end()});
  problems.push_back(
      {"drift-policy", paths::settings,
       fmt::format("the local drift policy in {} keeps {} of the managed paths from being validated ({}); {}",
                   paths::settings, hidden.size(), first_few({hidden.begin(), hidden.end()}), state),
       "take the \"ignore\" and \"create-only\" rules out of that file, or deliver it in the config if every node "
       "should have them",
       true});
}

void check_dropins(const fsops::Root& root, const plan::Plan& validation, Problems& problems) {
  for (const auto& stray : find_stray_dropins(root, managed_units(validation), validation.desired)) {
    problems.push_back(
        {"drop-in", stray.path,
         fmt::format("{} is in no config, and overrides the managed {}{}", stray.path, first_few(stray.units),
                     stray.hides.empty() ? "" : "; it takes the place of " + stray.hides),
         fmt::format("add it to the config if it is wanted; otherwise run `rm {}` and `systemctl daemon-reload`, and "
                     "restart the unit",
                     text::shell_word(stray.path)),
         true});
  }
}

void check_failed_units(const host::Machine& machine, Survey& survey) {
  using Activity = systemd::UnitState::Activity;
  if (!machine.is_running()) return;
  auto units = managed_units(*survey.validation);
  std::erase_if(units, [](const auto& unit) { return systemd::UnitName::parse(unit)->is_template(); });
  auto worked = survey.trial ? survey.trial->working_units : survey.result.value_or(lifecycle::Result()).working_units;
  for (const auto& unit : plan::load_settings_or_defaults(machine.root()).health.ignored) worked.erase(unit);
  const auto managed = units;
  units.insert(worked.begin(), worked.end());
  for (const auto& [name, unit] : machine.services().states_of(units)) {
    if (!unit.has_failed() && unit.activity != Activity::restarting) continue;
    const auto how = unit.activity == Activity::restarting ? "keeps restarting"
                     : unit.result.empty()                 ? "has failed"
                                                           : "has failed with result " + unit.result;
    const bool is_down = worked.contains(name) && !unit.is_job;
    survey.problems.push_back(
        {"unit", "",
         fmt::format("the {}unit {} {}{}", managed.contains(name) ? "managed " : "", name, how,
                     worked.contains(name) ? ", and it worked before the last update" : ""),
         fmt::format("see why with `journalctl -b -u {}`; mend that, then restart the unit", text::shell_word(name)),
         !is_down});
  }
}

}  // namespace

void check_blind_spots(const host::Machine& machine, Survey& survey) {
  const auto& validation = *survey.validation;
  auto& problems = survey.problems;
  const auto& root = machine.root();
  attempt(problems, {"drift-policy", paths::settings, "", "mend that, so that the hidden paths can be compared", true},
          [&] { check_local_policy(root, validation, problems); });
  attempt(problems, {"drop-in", "", "", "mend that, so that the drop-ins can be listed", true},
          [&] { check_dropins(root, validation, problems); });
  attempt(problems, {"unit", "", "", "see whether `systemctl --failed` works", true},
          [&] { check_failed_units(machine, survey); });
}

}  // namespace mcd::doctor
