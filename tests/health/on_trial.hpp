#pragma once

#include "daemon/health/judge.hpp"

#include "tests/support/catch.hpp"

namespace mcd::health {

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
  std::set<std::string> stopped;
  std::function<void()> while_journal_is_read = [] {};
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
  std::set<std::string> stopped_among(const std::set<std::string>& names) override {
    while_journal_is_read();
    auto found = stopped;
    std::erase_if(found, [&](const auto& name) { return !names.contains(name); });
    return found;
  }
  std::string journal_of(const std::string& unit) override { return "; journal of " + unit; }
};

}  // namespace mcd::health
