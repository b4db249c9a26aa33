#pragma once

#include "daemon/engine/chores.hpp"
#include "daemon/health/hooks.hpp"
#include "tests/simulation/model_disk.hpp"
#include "tests/simulation/model_os.hpp"

namespace simulation {

// A machine: its disk and its OS, its services, and an administrator's hooks.
class ModelNode final : public host::Services, public health::Hooks, public engine::Chores {
 public:
  explicit ModelNode(Faults& faults) : os(faults), disk(faults, os), faults_(faults) {}

  ModelOs os;
  ModelDisk disk;
  int boots = 1;
  lifecycle::Boot boot{"1"};
  plan::RebootMethod shutdown = plan::RebootMethod::full;  // The last that was asked for.
  bool is_sick_from_fast_boot = false;
  bool has_stale_kernel = false;  // It keeps what an earlier config's script has set up.
  bool is_window_closed = false;
  Contents in_effect{};  // What the service and the boot have read.
  bool is_going_down = false;
  bool has_unlucky_job = false;  // These two are of this boot, and no config's fault.
  bool has_slow_clock = false;
  bool upstream_runs = false;
  bool upstream_wrote_in_this_boot = false;
  bool is_judge_started = false;  // The host's, by a restart update or a boot.
  const Spec* provisioned = nullptr;
  std::optional<health::Hook> hook_says_no;
  bool may_drain = false;  // The last answer of the before-drain hook, until the after-update hooks run.
  std::optional<plan::Initiator> hooked_by;

  host::Parts parts() { return {disk, *this, &os, disk}; }
  std::string boot_id() const { return boot.id; }
  lifecycle::Phase phase() const { return phase_of(disk.load(), runtime()); }
  bool has_network() const { return in_effect[reboots] != network_fails; }
  bool runs_kubelet() const { return in_effect[reboots] != kubelet_fails; }
  bool runs_service() const;
  bool is_harmed() const { return !runs_service() || in_effect[reboots] >= kubelet_fails; }

  lifecycle::Runtime runtime() const override { return boot; }
  std::optional<int> upstream_daemon() const override { return upstream_runs ? std::optional(1) : std::nullopt; }
  std::chrono::microseconds uptime() const override { return std::chrono::minutes(1); }
  bool is_shutting_down() const override { return is_going_down; }
  lifecycle::UnitStates states_of(const std::set<std::string>& units) const override;
  std::set<std::string> wanted_units() const override {
    return {"chrony-wait.service", "job.service", "sshd.service", "iri-registry.service"};
  }
  bool has_ordering_cycle() const override { return false; }
  std::optional<lifecycle::Closed> next_window(const std::vector<plan::Window>& windows) const override;
  std::optional<std::string> obstacle_to(plan::RebootMethod method) const override;
  lifecycle::TrialSetup trial_setup() const override { return {}; }
  std::vector<plan::Hazard> boot_hazards(const plan::Plan&) const override { return {}; }
  void leave_boot_units(const plan::Plan&) override { faults_.point(); }
  void start_judge() override { is_judge_started = true; }
  void stop_if_deleted(const rendering::Action&) override {}
  void run(const rendering::Action& action) override;
  void reboot(plan::RebootMethod method, const std::string& why) override;

  plan::HookPolicy policy() const override { return {}; }
  bool has_programs(health::Hook) const override { return true; }
  std::optional<health::ProgramFailure> ask(health::Hook hook, const plan::Plan& plan) override;
  void remember(const plan::Plan& plan) override { hooked_by = plan.by; }
  std::optional<plan::Initiator> after_update_due() const override { return hooked_by; }
  std::vector<std::string> run_after_update() override;

  plan::Config config(const std::string& name, const std::optional<std::string>& bytes, Missing missing) override;
  bool is_upstreams_of_this_boot(const plan::Target&) override {
    return disk.files.is_upstreams && upstream_wrote_in_this_boot;
  }
  std::map<std::string, std::string> seed() override;
  std::vector<plan::Window> windows() override { return disk.settings.windows; }
  void prepare_host(bool) override {}
  void accept_boot(const std::string&) override;

 private:
  Faults& faults_;
};

}  // namespace simulation
