#include "daemon/plan/boot_hazards.hpp"

#include "tests/support/catch.hpp"

namespace mcd::plan {
namespace {

using systemd::parse_verification;

Target with_arguments(std::vector<std::string> arguments) {
  return {std::make_shared<const rendering::MachineConfig>(
      rendering::MachineConfig{.os = {.kernel_arguments = std::move(arguments)}})};
}

Plan writing(const std::vector<std::string>& names) {
  Plan plan{with_arguments({})};
  for (const auto& name : names) plan.changes.push_back({.entry = {"/etc/systemd/system/" + name}});
  return plan;
}

// What is refused, and after a question mark what only warns.
std::string outcome(const Plan& plan, std::string_view after, std::string_view before = "") {
  std::string said;
  for (const auto& hazard : hazards_between(parse_verification(before), parse_verification(after), plan))
    said += (hazard.is_certain ? "" : "? ") + hazard.what;
  return said;
}

constexpr std::string_view cycle_of_a_and_b =
    "a.service: Found ordering cycle on b.service/start\n"
    "a.service: Found dependency on a.service/start\n"
    "a.service: Job b.service/start deleted to break ordering cycle starting with a.service/start\n";
constexpr std::string_view cycle_in_early_boot =
    "sysinit.target: Found ordering cycle: c.service/start after sysinit.target/start - after c.service\n"
    "sysinit.target: Unable to break cycle starting with sysinit.target/start\n"
    "graphical.target: Failed to create graphical.target/start: Transaction order is cyclic. See system logs.\n";

TEST_CASE("a change names its unit, whichever of the unit's paths it is to") {
  const auto plan =
      writing({"a.service", "b@.service.d/x.conf", "multi-user.target.wants/c.timer", "service.d/x.conf"});
  CHECK(units_changed_by(plan) == std::set<std::string>{"a.service", "b@any.service", "c.timer"});
  CHECK_FALSE(units_changed_by(writing({})));
}

TEST_CASE("only a cycle that the update brings is refused") {
  CHECK_THAT(outcome(writing({"a.service"}), cycle_of_a_and_b),
             Catch::StartsWith("systemd finds an ordering cycle among a.service, b.service, and would leave one"));
  CHECK(outcome(writing({"a.service"}), cycle_of_a_and_b, cycle_of_a_and_b).empty());
  CHECK_THAT(
      outcome(writing({"c.service"}), std::string(cycle_of_a_and_b).append(cycle_in_early_boot), cycle_of_a_and_b),
      Catch::Contains("among c.service, sysinit.target, and would start none"));
}

TEST_CASE("what a new OS may see otherwise only warns") {
  auto plan = writing({"a.service", "c.service"});
  plan.os_mismatches = {{"image"}};
  CHECK(outcome(plan, cycle_of_a_and_b).starts_with("? "));
  CHECK(outcome(plan, "Unit a.service has a bad unit file setting.\n").starts_with("? "));
  CHECK(outcome(plan, "x.target: Failed to create x.target/start: Unit new.service not found.\n").starts_with("? "));
  CHECK(outcome(plan, cycle_in_early_boot).starts_with("systemd finds"));
}

TEST_CASE("an unloadable unit is named with its line, and none of its text") {
  const std::string said =
      "/etc/systemd/system/a.service:2: Unbalanced quoting: \"curl -u me:hunter2\n"
      "a.service: Unit configuration has fatal error, unit will not be started.\n"
      "Unit a.service has a bad unit file setting.\n";
  CHECK(outcome(writing({"a.service"}), said) ==
        "systemd could not load a.service: /etc/systemd/system/a.service:2: Unbalanced quoting");
  CHECK(outcome(writing({"a.service"}), said, said).empty());
}

TEST_CASE("a missing program, unit or dependency is left to the trial") {
  CHECK(outcome(writing({"a.service", "b.service"}),
                "a.service: Command /usr/local/bin/a is not executable: No such file or directory\n"
                "Unit b.service not found.\n"
                "a.service: Failed to create a.service/start: Unit quadlet.service not found.\n")
            .empty());
}

TEST_CASE("a new kernel argument must leave the judge a boot") {
  const auto [argument, is_refused] = GENERATE(table<std::string, bool>({{"systemd.unit=emergency.target", true},
                                                                         {"quiet rd.break=pre-mount", true},
                                                                         {"init=/bin/sh", true},
                                                                         {"emergency", true},
                                                                         {"systemd.mask=mcd-agent-trial.service", true},
                                                                         {"systemd.unit=rescue.target", false},
                                                                         {"systemd.unit=multi-user.target", false},
                                                                         {"systemd.mask=kdump.service", false},
                                                                         {"rd.emergency=reboot", false}}));
  Plan plan{.target = with_arguments({argument}), .previous = with_arguments({}), .os = os::Transition()};
  CHECK(hazards_to_the_judge(plan).size() == (is_refused ? 1 : 0));
  plan.previous = plan.target;
  CHECK(hazards_to_the_judge(plan).empty());
}

TEST_CASE("the judge is turned off only by an update that does nothing else") {
  CHECK(hazards_to_the_judge(writing({trial_unit})).empty());
  CHECK(hazards_to_the_judge(writing({trial_unit, "a.service"})).size() == 1);
}

}  // namespace
}  // namespace mcd::plan
