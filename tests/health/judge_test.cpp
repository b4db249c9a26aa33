// What the boot, the Node, the checks and the clock say of a trial.
#include "tests/health/on_trial.hpp"

namespace mcd::health {
namespace {

TEST_CASE_METHOD(OnTrial, "a healthy update waits for no more than the watch") {
  units["app.service"].running_for = 1s;
  CHECK(passes());
  CHECK(elapsed == 4s);
  CHECK(checks_run == 1);
}

TEST_CASE_METHOD(OnTrial, "a watch that is longer than the timeout fails nothing") {
  settings = {.timeout = 1s, .watch = 1min};
  units["app.service"].running_for = 0s;
  CHECK(passes());
  CHECK(elapsed == 1min);
}

TEST_CASE_METHOD(OnTrial, "a slow boot is no failure, and an endless one is") {
  settings.timeout = 30s;
  system = SystemState::starting;
  units["kubelet.service"] = {Activity::starting};
  standing = Standing::not_ready;
  CHECK_FALSE(watch(29min));
  SECTION("slow") {
    units["kubelet.service"] = {Activity::running};
    standing = Standing::ready;
    CHECK(passes());
  }
  SECTION("endless") { CHECK(failure().starts_with("kubelet.service has not finished starting after 30s")); }
}

TEST_CASE_METHOD(OnTrial, "a boot that ends in the emergency shell fails") {
  trial.terms = {};
  system = SystemState::maintenance;
  CHECK(failure() == "the node is in emergency or rescue mode after 10m");
}

TEST_CASE_METHOD(OnTrial, "a silent API gets three times as long, and leaves the checks their whole time") {
  standing = Standing::silent;
  CHECK_FALSE(watch(29min));
  SECTION("for ever") { CHECK(failure() == "the API server does not answer the node after 30m; why"); }
  SECTION("for a while") {
    standing = Standing::ready;
    check_fails = true;
    CHECK_FALSE(watch(9min));
    CHECK(failure() == "the check ping exits with status 1 after 10m; output");
  }
}

TEST_CASE_METHOD(OnTrial, "once the Node has been Ready no outage counts") {
  units["app.service"].running_for = 0s;
  CHECK_FALSE(watch(1s));
  standing = Standing::silent;
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "a Node that has been Ready must not have ceased to be") {
  units["app.service"].running_for = 0s;
  CHECK_FALSE(watch(1s));
  REQUIRE(trial.was_ready);
  standing = Standing::not_ready;
  CHECK(failure().starts_with("the Node is not Ready"));
}

TEST_CASE_METHOD(OnTrial, "a boot that hangs before any service fails, though no watched unit shows it") {
  trial.terms = {};
  system = SystemState::starting;
  units["sysinit.target"] = {Activity::starting};
  CHECK_FALSE(watch(39min));
  CHECK(failure() == "the boot has not reached sysinit.target after 10m");
}

TEST_CASE_METHOD(OnTrial, "after a restart the API must answer anew") {
  trial.boots = 0;
  standing = Standing::silent;
  CHECK_FALSE(judge.look(trial, {}, true).verdict);
}

TEST_CASE_METHOD(OnTrial, "a Node that is not Ready fails with the kubelet's journal") {
  standing = Standing::not_ready;
  CHECK(failure() == "the Node is not Ready: why after 10m; journal of kubelet.service");
}

TEST_CASE_METHOD(OnTrial, "told only to report, it accepts and says what failed") {
  settings.on_failure = plan::HealthPolicy::OnFailure::report;
  check_fails = true;
  const auto verdict = watch(1h).value();
  CHECK(verdict.is_healthy);
  CHECK(verdict.summary.find("the check ping exits with status 1") != std::string::npos);
}

TEST_CASE_METHOD(OnTrial, "greenboot has the first word on a new deployment") {
  trial.origin = "old.0";
  units[host::greenboot_unit] = {Activity::failed};
  check_fails = GENERATE(false, true);
  CHECK_FALSE(watch(29min));
  units[host::greenboot_unit] = {Activity::running};
  CHECK(passes() != check_fails);
}

TEST_CASE_METHOD(OnTrial, "there is no verdict in a shutdown, or in another judge's turn") {
  SECTION("a shutdown") { system = SystemState::stopping; }
  SECTION("one that begins during a look") {
    stops_meanwhile = true;
    units["app.service"] = {Activity::failed};
  }
  SECTION("another's turn") { is_others_turn = true; }
  CHECK_FALSE(watch(1min));
  CHECK(checks_run == 0);
}

TEST_CASE_METHOD(OnTrial, "a Node that is Ready on an earlier kubelet's word does not count") {
  trial.boots = 0;
  units["kubelet.service"].running_for = 6s;
  report.lease_age = 24h;
  CHECK(failure().starts_with("the kubelet has not renewed its Lease since it started after 10m"));
  report.lease_age = 3s;
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "credentials that are refused are not called silence") {
  standing = Standing::refused;
  CHECK_THAT(failure(), Catch::StartsWith("the kubelet has no credentials") && Catch::EndsWith("after 30m; why"));
}

TEST_CASE_METHOD(OnTrial, "a hold keeps a node from going back, and not from passing") {
  report.is_held = true;
  units["app.service"] = {Activity::failed};
  CHECK_FALSE(watch(2h));
  SECTION("until it is removed") {
    report.is_held = false;
    CHECK(failure().starts_with("app.service has failed"));
  }
  SECTION("once it is mended") {
    units["app.service"] = {Activity::running};
    CHECK(passes());
  }
}

TEST_CASE_METHOD(OnTrial, "a job that the boot did not start does not prolong the boot") {
  trial.terms = {};
  system = SystemState::starting;
  units["default.target"] = {Activity::running};
  units["new.service"] = {.activity = Activity::starting, .is_job = true};
  SECTION("a timer's") { CHECK(watch(0s).value().is_healthy); }
  SECTION("the boot's own does") {
    wanted.insert("new.service");
    CHECK_FALSE(watch(29min));
  }
}

TEST_CASE_METHOD(OnTrial, "a hold stops the clock") {
  check_fails = true;
  CHECK_FALSE(watch(4min));
  report.is_held = true;
  CHECK_FALSE(watch(2h));
  report.is_held = false;
  CHECK_FALSE(watch(5min));
  CHECK(watch(2min));
}

TEST_CASE_METHOD(OnTrial, "a control-plane node that is Ready does not reboot while another is not") {
  trial.terms.is_control_plane = true;
  units["app.service"] = {Activity::failed};
  peers = {"master-1"};
  SECTION("however long that takes") {
    CHECK_FALSE(watch(2h));
    CHECK_THAT(waiting_for, Catch::EndsWith("the control-plane node master-1 is not Ready"));
    peers.reset();  // The host's judge goes by the daemon's record.
    CHECK_FALSE(watch(2h));
    peers.emplace();
    CHECK(watch(0s));
  }
  SECTION("and with no daemon to tell it, waits for one timeout") {
    peers.reset();
    CHECK_FALSE(watch(19min));
    CHECK(watch(2min));
  }
  SECTION("one that is not Ready has nothing to lose") {
    standing = Standing::not_ready;
    CHECK(watch(0s));
  }
  SECTION("nor has one that only restarts services") {
    trial.boots = 0;
    CHECK(watch(0s));
  }
}

TEST_CASE_METHOD(OnTrial, "an old config was as sick if it had the update's symptom for a fifth of the timeout") {
  const auto [symptom, length, was_as_sick] = GENERATE(
      table<std::string, Duration, bool>({{"node", 3min, true}, {"node", 90s, false}, {"app.service", 3min, false}}));
  trial.stage = lifecycle::Trial::GoneBack();
  trial.symptom = symptom;
  standing = Standing::refused;
  CHECK_FALSE(watch(length));
  standing = Standing::ready;
  CHECK(watch(1min).value().has_recovered == was_as_sick);
}

TEST_CASE_METHOD(OnTrial, "after greenboot's fallback boot the trial fails, but not before greenboot has finished") {
  trial.stage = lifecycle::Trial::FallingBack();
  units[host::greenboot_fallback_unit] = {Activity::starting};
  CHECK_FALSE(watch(5min));
  units[host::greenboot_fallback_unit] = {Activity::running};
  CHECK(failure() == "greenboot booted the old deployment again");
}

TEST_CASE_METHOD(OnTrial, "500 healthy units are asked about every 10 s, and once more for the verdict") {
  for (int number = 0; number < 500; ++number) {
    trial.working_units.insert(std::to_string(number));
    units[std::to_string(number)] = {Activity::running, 1h};
  }
  units["app.service"].running_for = 0s;
  CHECK(passes());
  CHECK(units_asked < 1100);
}

}  // namespace
}  // namespace mcd::health
