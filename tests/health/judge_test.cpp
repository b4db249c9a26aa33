#include "daemon/health/judge.hpp"

#include "tests/support/catch.hpp"

namespace mcd::health {
namespace {

using namespace std::chrono_literals;
using Activity = systemd::UnitState::Activity;
using Standing = NodeReport::Standing;
using systemd::SystemState;

// A healthy node of a cluster, in the boot after an update, on a clock of its own.
struct OnTrial : host::Services, Probe {
  lifecycle::Trial trial{
      .target = {"b"}, .terms = {"node"}, .working_units = {"app.service"}, .other_units = {"new.service"}, .boots = 1};
  lifecycle::UnitStates units{{"app.service", {Activity::running, 1h}}, {"kubelet.service", {Activity::running, 1h}}};
  plan::HealthPolicy settings;
  SystemState system = SystemState::running;
  Standing standing = Standing::ready;
  bool check_fails = false;
  bool has_cycle = true;
  bool is_others_turn = false;
  bool stops_meanwhile = false;
  int checks_run = 0;
  NodeReport report{.cause = "why"};
  SickPeers peers = std::vector<std::string>();
  std::string waiting_for;
  std::set<std::string> wanted{"app.service"};
  mutable std::size_t units_asked = 0;
  Duration elapsed{};
  Judge judge{*this, *this};

  // The verdict, if it comes within that time.
  std::optional<lifecycle::Verdict> watch(Duration length) {
    for (const auto end = elapsed + length;;) {
      const auto look = judge.look(trial, Judge::Clock::time_point() + elapsed);
      if (look.learned) trial = *look.learned;
      waiting_for = look.waiting_for;
      if (look.verdict || elapsed + look.look_again_in > end) return look.verdict;
      elapsed += look.look_again_in;
      for (auto& [name, unit] : units) {
        if (unit.activity == Activity::running) unit.running_for += look.look_again_in;
      }
    }
  }
  bool passes() {
    const auto verdict = watch(24h);
    return verdict && verdict->is_healthy;
  }
  std::string failure() {
    const auto verdict = watch(24h);
    return verdict && !verdict->is_healthy ? verdict->summary + verdict->details : "no failure";
  }

  lifecycle::Runtime runtime() const override { return lifecycle::Boot{"boot"}; }
  std::optional<int> upstream_daemon() const override { return std::nullopt; }
  std::chrono::microseconds uptime() const override { return elapsed; }
  bool is_shutting_down() const override { return false; }
  lifecycle::UnitStates states_of(const std::set<std::string>& names) const override {
    lifecycle::UnitStates states;
    units_asked += names.size();
    for (const auto& name : names) states[name] = units.contains(name) ? units.at(name) : systemd::UnitState();
    return states;
  }
  std::set<std::string> wanted_units() const override { return wanted; }
  bool has_ordering_cycle() const override { return has_cycle; }
  std::optional<lifecycle::Closed> next_window(const std::vector<plan::Window>&) const override { return {}; }
  std::optional<std::string> obstacle_to(plan::RebootMethod) const override { return {}; }
  lifecycle::TrialSetup trial_setup() const override { return {}; }
  std::vector<plan::Hazard> boot_hazards(const plan::Plan&) const override { return {}; }
  void leave_boot_units(const plan::Plan&) override { FAIL("a judge writes nothing"); }
  void start_judge() override { FAIL("a judge starts nothing"); }
  void stop_if_deleted(const rendering::Action&) override { FAIL("a judge stops nothing"); }
  void run(const rendering::Action&) override { FAIL("a judge restarts nothing"); }
  void reboot(plan::RebootMethod, const std::string&) override { FAIL("a judge does not reboot"); }

  std::shared_ptr<void> take_turn() override { return is_others_turn ? nullptr : std::make_shared<int>(); }
  plan::HealthPolicy policy() override { return settings; }
  SystemState system_state() override { return stops_meanwhile && units_asked > 0 ? SystemState::stopping : system; }
  NodeReport node(const std::string&) override { return {standing, report.cause, report.is_held, report.lease_age}; }
  SickPeers sick_peers(const std::string&) override { return peers; }
  std::optional<ProgramFailure> run_checks(Duration) override {
    ++checks_run;
    return check_fails ? std::optional(ProgramFailure{"ping exits with status 1", "; output"}) : std::nullopt;
  }
  std::string journal_of(const std::string& unit) override { return "; journal of " + unit; }
};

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

TEST_CASE_METHOD(OnTrial, "after a boot a failed unit that something may start again has until the timeout") {
  units["app.service"] = {.activity = Activity::failed, .result = "exit-code", .has_trigger = true};
  CHECK_FALSE(watch(9min));
  SECTION("and may recover") {
    units["app.service"] = {Activity::running};
    CHECK(passes());
  }
  SECTION("and then fails the trial") {
    CHECK(failure() == "app.service has failed with result exit-code after 10m; journal of app.service");
    CHECK(checks_run == 0);
  }
  SECTION("which is longer on a control plane") {
    trial.terms.is_control_plane = true;
    CHECK_FALSE(watch(10min));
    CHECK(failure().find("after 20m") != std::string::npos);
  }
}

TEST_CASE_METHOD(OnTrial, "after a restart a crash loop fails at once, and one crash does not") {
  trial.boots = 0;
  units["app.service"] = {.activity = Activity::running, .restarts = 1};
  CHECK_FALSE(watch(19s));
  SECTION("one crash") { CHECK(passes()); }
  SECTION("a loop") {
    units["app.service"] = {.activity = Activity::running, .restarts = 4};
    CHECK(failure() == "app.service keeps restarting; journal of app.service");
    CHECK(elapsed < 20s);
  }
}

TEST_CASE_METHOD(OnTrial, "a unit that is new or was failing only warns, unless it is required") {
  units["new.service"] = {Activity::failed};
  SECTION("by default") {
    CHECK(watch(0s).value().summary == "new.service has failed, but it is new or was not working before the update");
    CHECK(passes());
  }
  SECTION("required") {
    settings.required = {"new.service"};
    CHECK(failure().starts_with("new.service has failed"));
  }
  SECTION("required and absent") {
    settings.required = {"absent.service"};
    CHECK(failure().starts_with("absent.service is not running"));
  }
}

TEST_CASE_METHOD(OnTrial, "an ignored unit counts for nothing") {
  units["app.service"] = {Activity::failed};
  settings.ignored = {"app.service"};
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "the kubelet must run in a cluster, and only there") {
  units["kubelet.service"] = {Activity::ended};
  SECTION("in one") { CHECK(failure().starts_with("kubelet.service is not running")); }
  SECTION("in none") {
    trial.terms = {};
    standing = Standing::silent;
    CHECK(passes());
  }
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

TEST_CASE_METHOD(OnTrial, "a steady kubelet or CRI-O that keeps exiting is not waited out, and any other service is") {
  const auto crashes_for = [&](const std::string& unit) {
    trial.working_units.insert(unit);
    wanted.insert(unit);
    units[unit] = {Activity::restarting};
    while (!watch(10s)) ++units[unit].restarts;
    return elapsed;
  };
  SECTION("the kubelet") { CHECK(crashes_for(kubelet_unit) < 45s); }
  SECTION("CRI-O") { CHECK(crashes_for("crio.service") < 45s); }
  SECTION("one that needed restarts before too") {
    trial.restarted_units = {kubelet_unit, "crio.service"};
    CHECK(crashes_for(GENERATE(as<std::string>(), kubelet_unit, "crio.service")) >= 10min);
  }
  SECTION("another") { CHECK(crashes_for("app.service") >= 10min); }
}

TEST_CASE_METHOD(OnTrial, "a service that the update changed may exit until something outside answers") {
  trial.changed_paths = {"/etc/app.conf", "/etc/systemd/system/app.service"};
  auto& unit = units["app.service"] = {GENERATE(Activity::restarting, Activity::running)};
  while (elapsed < 9min) {
    ++unit.restarts;
    unit.running_for = {};
    REQUIRE_FALSE(watch(6s));
  }
  unit.activity = Activity::running;
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "a unit that has worked must start while it is wanted") {
  units["app.service"] = {.hindrance = "why", .is_meant_to_start = true};
  SECTION("nothing wants it") {
    wanted.clear();
    CHECK(passes());
  }
  SECTION("it cannot") { CHECK(failure().starts_with("app.service cannot start: why;")); }
  SECTION("a cycle has dropped it") {
    units["app.service"].hindrance.clear();
    CHECK(failure().starts_with("app.service was never started"));
  }
  SECTION("someone has cancelled its start") {
    units["app.service"].hindrance.clear();
    has_cycle = false;
    CHECK(watch(1s).value().summary == "app.service was never started, but someone cancelled its start");
    CHECK(passes());
  }
  SECTION("a condition or a conflict says no") {
    units["app.service"] = {};
    CHECK(passes());
  }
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

TEST_CASE_METHOD(OnTrial,
                 "a failure that nothing will retry is final once the boot has ended, and shows the evidence") {
  trial.working_units = {"sshd.service"};
  trial.changed_paths = {"/etc/a", "/etc/b", "/etc/c", "/etc/ssh/x.conf"};
  units["sshd.service"] = {Activity::failed};
  system = SystemState::starting;
  CHECK_FALSE(watch(2min));
  system = SystemState::running;
  CHECK(failure() ==
        "sshd.service has failed; it worked before the update, which changed /etc/ssh/x.conf, /etc/a, /etc/b and more; "
        "journal of sshd.service");
  CHECK(elapsed <= 2min + 5s);
}

TEST_CASE_METHOD(OnTrial, "a new image may lose a service of its own, unless people depend on that") {
  using Source = systemd::UnitState::Source;
  const auto [name, source, changes_image, is_kept] =
      GENERATE(table<std::string, Source, bool, bool>({{"tuned.service", Source::os, true, true},
                                                       {"tuned.service", Source::os, false, false},
                                                       {"tuned.service", Source::amended_os, true, false},
                                                       {"sshd.service", Source::os, true, false},
                                                       {"dbus.socket", Source::os, true, false}}));
  trial.working_units = wanted = {name};
  trial.changes_image = changes_image;
  units[name] = {.activity = Activity::failed, .source = source};
  CHECK(passes() == is_kept);
}

TEST_CASE_METHOD(OnTrial, "a job that fails") {
  auto& job = units["app.service"] = {.activity = Activity::failed, .result = "exit-code", .is_job = true};
  const auto only_warns = [&] {
    const auto verdict = watch(0s).value();
    return verdict.is_healthy && verdict.summary.starts_with("app.service ");
  };
  SECTION("gets one more boot") { CHECK(watch(0s).value().doubted_jobs == std::set<std::string>{"app.service"}); }
  SECTION("fails the trial in that boot") {
    trial.doubted_jobs = {"app.service"};
    const auto verdict = watch(0s).value();
    CHECK((!verdict.is_healthy && verdict.doubted_jobs.empty()));
  }
  SECTION("unless the doubt was about another") {
    trial.doubted_jobs = {"other.service"};
    CHECK(only_warns());
  }
  SECTION("only warns if it times out") {
    job.result = "timeout";
    CHECK(only_warns());
  }
  SECTION("or is the OS's, even with a drop-in") {
    job.source = systemd::UnitState::Source::amended_os;
    CHECK(only_warns());
  }
  SECTION("or is still running after the boot") {
    job.activity = Activity::starting;
    CHECK(only_warns());
  }
  SECTION("with no reboot counts only if the update ran it") {
    trial.boots = 0;
    CHECK(only_warns());
    trial.actions = {{rendering::Action::Type::restart, "app.service"}};
    const auto verdict = watch(0s).value();
    CHECK((!verdict.is_healthy && verdict.doubted_jobs.empty()));
  }
}

TEST_CASE_METHOD(OnTrial, "a service that was reloaded is watched, however long it has run") {
  trial.boots = 0;
  trial.actions = {{rendering::Action::Type::reload, "app.service"}};
  CHECK_FALSE(watch(4s));
  SECTION("and no longer") { CHECK((passes() && elapsed == 5s)); }
  SECTION("and may die of it") {
    units["app.service"] = {Activity::failed};
    CHECK(failure().starts_with("app.service has failed"));
  }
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

TEST_CASE_METHOD(OnTrial, "a service that requires a job which has timed out gets one more boot") {
  trial.working_units.insert("wait.service");
  units["wait.service"] = {.activity = Activity::failed, .result = "timeout", .is_job = true};
  units["app.service"] = {.hindrance = "why", .failed_requirement = "wait.service", .is_meant_to_start = true};
  CHECK(watch(0s).value().doubted_jobs == std::set<std::string>{"wait.service"});
}

TEST_CASE_METHOD(OnTrial, "a service that is gone counts only if its quadlet is still there") {
  units["app.service"] = {.is_missing = true};
  SECTION("a release has dropped it") { CHECK(passes()); }
  SECTION("podman refuses it") {
    trial.quadlets = {"app.service"};
    CHECK(failure().starts_with("app.service is gone"));
  }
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
