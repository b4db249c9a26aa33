#include "daemon/plan/boot_hazards.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/os/arguments.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::plan {
namespace {

using rendering::has_word;
using systemd::UnitName;
using systemd::Verification;

// None of these leads to sysinit.target, which starts the judge.
constexpr std::string_view dead_ends =
    "emergency.target halt.target poweroff.target reboot.target kexec.target shutdown.target exit.target "
    "runlevel0.target runlevel6.target ctrl-alt-del.target";
// Generators make units of these, and the units that they will make are not known yet.
constexpr std::array generator_inputs{"/etc/fstab", "/etc/crypttab", "/etc/containers/systemd",
                                      "/etc/systemd/system-generators", "/usr/local/lib/systemd/system-generators"};

// The components of its path beneath a unit directory. None for any other path.
std::vector<std::string> place_among_units(const std::string& path) {
  for (const auto& directory : unit_directories) {
    if (fsops::is_within(path, directory)) return fsops::components_of(path.substr(directory.size()));
  }
  return {};
}

bool is_the_judges(std::string_view unit) { return unit == trial_unit || unit == boot_recovery_unit; }

bool keeps_the_judge_from_starting(std::string_view argument) {
  const auto key = argument.substr(0, argument.find('='));
  const auto value = argument.substr(std::min(argument.size(), key.size() + 1));
  if (key == "systemd.unit") return has_word(dead_ends, value);
  if (key == "rd.systemd.unit") return has_word(dead_ends, value) || value == "rescue.target";
  if (key == "systemd.mask") return is_the_judges(value) || has_word("sysinit.target var.mount", value);
  if (key == "init" || key == "rdinit") return !value.ends_with("/systemd") && !value.ends_with("/init");
  return has_word("rd.break systemd.break rd.systemd.break", key) ||
         has_word("emergency -b rd.emergency rd.rescue", argument);
}

std::vector<std::string> arguments_of(const Target& target) {
  return os::parse_command_line(text::joined(target.config->os.kernel_arguments, " "));
}

bool changes_generated_units(const Plan& plan) {
  return !plan.os_mismatches.empty() || std::ranges::any_of(plan.changes, [](const PathChange& change) {
    return std::ranges::any_of(generator_inputs,
                               [&](const char* input) { return fsops::is_within(change.entry.path, input); });
  });
}

// Which of several cycles systemd comes upon first is left to chance. So where there were some already, a cycle is new
// only if it takes in a changed unit that was in none of those.
bool is_new_cycle(const Verification::Cycle& cycle, const Verification& before, const std::set<std::string>& changed) {
  return before.cycles.empty() || std::ranges::any_of(cycle.units, [&](const auto& unit) {
           return changed.contains(unit) &&
                  std::ranges::none_of(before.cycles, [&](const auto& old) { return old.units.contains(unit); });
         });
}

}  // namespace

std::optional<std::set<std::string>> units_changed_by(const Plan& plan) {
  std::optional<std::set<std::string>> units;
  for (const auto& change : plan.changes) {
    auto place = place_among_units(change.entry.path);
    if (place.empty()) continue;
    if (!units) units.emplace();
    if (place.front().ends_with(".d")) place = {place.front().substr(0, place.front().size() - 2)};
    const auto name = UnitName::parse(place.back());
    if (name) units->insert(name->is_template() ? name->prefix + "@any." + name->type : name->text());
  }
  return units;
}

std::vector<const Entry*> drop_ins_that_reach_the_judge(const Plan& plan) {
  std::vector<const Entry*> found;
  for (const auto& change : plan.changes) {
    const auto place = place_among_units(change.entry.path);
    const bool is_drop_in = place.size() == 2 && place.back().ends_with(".conf");
    if (is_drop_in && has_word("service.d mcd-.service.d mcd-agent-.service.d", place.front()) &&
        change.verb != PathChange::Verb::remove) {
      found.push_back(&change.entry);
    }
  }
  return found;
}

bool changes_usr(const Plan& plan) {
  return std::ranges::any_of(plan.os_mismatches, [](const auto& each) { return each.kind != "kernel-arguments"; });
}

std::vector<Hazard> hazards_to_the_judge(const Plan& plan) {
  std::vector<Hazard> hazards;
  const auto old = plan.previous ? arguments_of(*plan.previous) : std::vector<std::string>();
  for (const auto& argument : plan.os ? arguments_of(plan.target) : old) {
    if (!keeps_the_judge_from_starting(argument) || std::ranges::count(old, argument) > 0) continue;
    hazards.push_back({fmt::format("kernelArguments: with {} no boot would get far enough to be rolled back",
                                   text::quoted(argument))});
  }
  const auto is_of_the_judge = [](const PathChange& change) {
    const auto place = place_among_units(change.entry.path);
    if (place.size() == 2 && place.front().ends_with(".d"))
      return is_the_judges(std::string_view(place.front()).substr(0, place.front().size() - 2));
    return !place.empty() && is_the_judges(place.back());
  };
  const bool does_more = plan.os || !std::ranges::all_of(plan.changes, is_of_the_judge);
  for (const auto& change : plan.changes) {
    const auto& entry = change.entry;
    const bool is_link = entry.type == fsops::Type::link;
    if (is_link && entry.path == unit_directories.front() + "/default.target" &&
        has_word(dead_ends, fsops::name_of(entry.text()))) {
      hazards.push_back({fmt::format("with {} as the default target, no boot would get far enough to be rolled back",
                                     fsops::name_of(entry.text()))});
    }
    const bool lifts_mask = change.verb == PathChange::Verb::remove && entry.role != Role::enablement;
    if (is_of_the_judge(change) && does_more && !lifts_mask && change.verb != PathChange::Verb::restore) {
      hazards.push_back(
          {fmt::format("a change to {} could keep the rest of this update from being rolled back; make "
                       "it in an update of its own",
                       text::quoted(entry.path))});
    }
  }
  return hazards;
}

std::vector<Hazard> hazards_between(const Verification& before, const Verification& after, const Plan& plan) {
  std::vector<Hazard> hazards;
  const auto changed = units_changed_by(plan).value_or(std::set<std::string>());
  for (const auto& [unit, cause] : after.unloadable) {
    if (before.unloadable.contains(unit)) continue;
    hazards.push_back({fmt::format("systemd could not load {}: {}", unit, cause), !changes_usr(plan)});
  }
  // The shortest says the most.
  auto cycles = after.cycles;
  std::ranges::sort(cycles, {}, [](const auto& cycle) { return std::pair(cycle.can_be_broken, cycle.units.size()); });
  const auto cycle =
      std::ranges::find_if(cycles, [&](const auto& each) { return is_new_cycle(each, before, changed); });
  if (cycle != cycles.end()) {
    // Every OS orders its targets alike.
    const bool is_on_any_os = !cycle->can_be_broken && std::ranges::all_of(cycle->units, [&](const auto& unit) {
      return changed.contains(unit) || unit.ends_with(".target");
    });
    hazards.push_back({fmt::format("systemd finds an ordering cycle among {}, and would {}; correct their Before=, "
                                   "After= or DefaultDependencies=",
                                   text::joined({cycle->units.begin(), cycle->units.end()}, ", "),
                                   cycle->can_be_broken ? "leave one of them out" : "start none of them"),
                       !changes_usr(plan) || is_on_any_os});
  }
  // It was asked about the changed units, and about the default target.
  for (const auto& [unit, cause] : after.unstartable) {
    if (changed.contains(unit) || before.unstartable.contains(unit) || cycle != cycles.end()) continue;
    hazards.push_back({fmt::format("the node would not boot, as systemd could not start {}: {}", unit, cause),
                       cause.ends_with("is masked") || !changes_generated_units(plan)});
  }
  return hazards;
}

}  // namespace mcd::plan
