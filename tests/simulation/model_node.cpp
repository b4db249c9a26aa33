#include "tests/simulation/model_node.hpp"

#include <stdexcept>

namespace simulation {

bool ModelNode::runs_service() const {
  return in_effect[restarts] < crashing && in_effect[drains] != broken &&
         flaw_of_os(os.booted()) != OsFlaw::breaks_the_service;
}

lifecycle::UnitStates ModelNode::states_of(const std::set<std::string>& units) const {
  using Activity = systemd::UnitState::Activity;
  lifecycle::UnitStates states;
  for (const auto& unit : units) {
    const bool runs = unit == "kubelet.service" ? runs_kubelet() : runs_service();
    const auto activity = unit == host::greenboot_unit ? Activity::never_started
                          : runs                       ? Activity::running
                                                       : Activity::restarting;
    auto& state = states[unit] = {activity, std::chrono::hours(1)};
    const auto job = [](bool fails, const char* result) {
      return systemd::UnitState{
          .activity = fails ? Activity::failed : Activity::ended, .result = fails ? result : "", .is_job = true};
    };
    if (unit == "chrony-wait.service") state = job(has_slow_clock, "timeout");
    if (unit == "job.service") state = job(has_unlucky_job || in_effect[reboots] == job_fails, "exit-code");
    if (unit == "sshd.service") {
      state.activity =
          in_effect[reboots] == sshd_fails || is_sick_from_fast_boot ? Activity::failed : Activity::running;
      state.source = systemd::UnitState::Source::os;
    }
  }
  return states;
}

void ModelNode::run(const rendering::Action&) {
  faults_.point();
  if (disk.journal() == lifecycle::JournalPhase::undo) {
    throw Violation{"a service was restarted on a mix of two configs"};
  }
  const auto& contents = disk.files.contents;
  const bool fails = contents[restarts] == broken || contents[drains] == broken || strikes(faults_.restart_fails);
  for (const Path path : {restarts, drains}) in_effect.at(path) = contents.at(path);
  faults_.point();
  if (fails) throw std::runtime_error("the unit failed");
}

std::optional<lifecycle::Closed> ModelNode::next_window(const std::vector<plan::Window>& windows) const {
  return !windows.empty() && is_window_closed ? std::optional(lifecycle::Closed{.left = std::chrono::hours(9)})
                                              : std::nullopt;
}

std::optional<std::string> ModelNode::obstacle_to(plan::RebootMethod method) const {
  return method == plan::RebootMethod::soft && !os.keeps_kernel() ? std::optional<std::string>("another kernel")
                                                                  : std::nullopt;
}

void ModelNode::reboot(plan::RebootMethod method, const std::string&) {
  faults_.point();
  if (method != plan::RebootMethod::full) {
    if (!disk.files.trial || !is<lifecycle::Trial::Testing>(disk.files.trial->stage) ||
        disk.files.trial->awaits_second_boot)
      throw Violation{"it went back, or booted a second time, by a fast reboot"};
    if (boots % 2 == 0 && strikes(faults_.fast_reboot_fails)) throw std::runtime_error("cannot prepare it");
  }
  if (strikes(faults_.reboot_fails)) throw std::runtime_error("refused");
  if (!std::exchange(is_going_down, true)) shutdown = method;
  faults_.point();
}

std::optional<health::ProgramFailure> ModelNode::ask(health::Hook hook, const plan::Plan& plan) {
  remember(plan);
  const bool agrees = hook_says_no != hook;
  if (hook == health::Hook::before_drain) may_drain = agrees;
  return agrees ? std::nullopt : std::optional(health::ProgramFailure{"says no"});
}

std::vector<std::string> ModelNode::run_after_update() {
  hooked_by.reset();
  may_drain = false;
  return std::vector<std::string>(hook_says_no ? 1 : 0, "the hook fails");
}

plan::Config ModelNode::config(const std::string& name, const std::optional<std::string>& bytes, Missing missing) {
  if (bytes) return spec_named(name).config;
  if (missing == Missing::is_null) return nullptr;
  throw std::runtime_error("missing MachineConfig");
}

std::map<std::string, std::string> ModelNode::seed() {
  if (provisioned == nullptr) throw Violation{"the annotations were lost"};
  return {{"currentConfig", provisioned->name}, {"desiredConfig", provisioned->name}};
}

void ModelNode::accept_boot(const std::string&) {
  const auto& trial = disk.files.trial;
  if (trial && trial->origin) throw Violation{"the way back was dropped before the verdict"};
  os.drop_rollback();
}

}  // namespace simulation
