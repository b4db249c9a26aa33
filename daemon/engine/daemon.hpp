#pragma once

#include "daemon/engine/auto_repair.hpp"
#include "daemon/engine/chores.hpp"
#include "daemon/engine/engine.hpp"
#include "daemon/engine/reporter.hpp"

namespace mcd::engine {

// The engine with no end. Its control plane is the source of its configs, its permission to disturb the node, and the
// sink of its status. A failure becomes one more fact, until it is time to try again.
class Daemon final : public Engine {
 public:
  // The parts must outlive it.
  Daemon(Environment environment, Chores& chores, drift::Monitor& drift, ControlPlane& control_plane,
         metrics::Metrics& metrics);

  bool has_news() override;
  // No other daemon may come to reboot a node that this one has drained and updated.
  void before_stop();

 private:
  using Blocked = lifecycle::Blocked;
  using Engine::take;

  // The facts and the failures, in daemon.cpp.
  Decision next_decision() override;
  void read_more(lifecycle::DiskFacts& disk) override;
  Next take_own(const Decision& decision) override;
  void fail(const Decision& decision, const std::exception& error) override;
  Rest resting(Rest rest) override;
  void note_release(const rendering::MachineConfig& config);
  void take_in_news();
  void take_in_cluster();
  void take_in_windows();
  void forget_answers();
  // After any wait, since the pool may have been paused meanwhile.
  void forget_pool() { memory_.pool.reset(); }
  void retry();
  void note_failure(lifecycle::Failure failure, bool changed_the_node);
  bool tolerates_drift() const;
  void publish_drift();

  // The steps on the disk, in daemon_disk.cpp. One that finds the disk changed since the last look does nothing.
  Next take(const decision::PrepareHost&);
  Next take(const decision::Adopt& adopt);
  Next take(const decision::Validate&);
  Next take(const decision::Repair&);
  Next take(const decision::Prepare& prepare);
  Next take(const decision::Apply&);
  Next take(const decision::TakeOverReboot&);
  Next take(const decision::Serve&);
  bool is_as_read();
  bool checks_os() const { return valid_os_ != disk_.held->name; }
  void prepare(const lifecycle::UpdateRequest& request, const plan::Config& config, rendering::DisruptionPolicy policy);
  lifecycle::Prepared assess(const lifecycle::UpdateRequest& request, const plan::Plan& plan) const;
  bool outdates_validation(const lifecycle::Prepared& prepared);
  Outcome commit(Updater& writer, const plan::Plan& plan, const std::function<void()>& committed = {});
  std::string serve(const std::string& request);

  // The steps with the control plane, and the status sink, in daemon_cluster.cpp.
  Next take(const decision::Initialise&);
  Next take(const decision::Announce& announce);
  Next take(const decision::Hold& hold);
  Next take(const decision::Drain& drain);
  Next take(const decision::Uncordon& uncordon);
  Next take(const decision::ReadPool&);
  Next take(const decision::Withdraw& withdraw);
  Next take(const decision::Acknowledge&);
  Next take(const decision::Complete&);
  Next take(const decision::Wait& wait);
  Next take(const Blocked& blocked);
  Next send(const Message& message);
  Next wait_for_answer(const std::string& waiting_for);
  // Returns whether it is news.
  bool report_failure(const Blocked& blocked);
  void record_success();
  void tell_of_trial();
  std::shared_ptr<const plan::Plan> plan_for_hooks() const override;
  void recovered(lifecycle::Leave, Outcome outcome) override;
  void downloading() override { events_.normal("OSUpdateStarted", "Fetching the OS"); }
  void downloaded() override { forget_answers(); }
  void hook_objects(lifecycle::Hook hook, const health::ProgramFailure& failure,
                    std::optional<health::Duration> patience) override;
  void hook_has_waited() override { forget_pool(); }
  void hook_failed(const std::string& failure) override { events_.warning("HookFailed", failure); }
  void on_trial(const lifecycle::Trial& trial, const std::string& waiting_for) override;
  void rebooting(const std::string& why) override;

  Chores& chores_;
  drift::Monitor& drift_;
  ControlPlane& control_plane_;
  host::Events& events_;
  metrics::Metrics& metrics_;
  Reporter reporter_;
  AutoRepair auto_repair_;

  std::optional<lifecycle::ClusterFacts> cluster_;
  std::uint64_t cluster_changes_ = 0;
  plan::TargetName desired_;
  host::Disk::Current current_;
  drift::Findings findings_;
  plan::Intent intent_;                       // Of `update_`.
  std::optional<plan::TargetName> valid_os_;  // An OS cannot change under a running process, so it is checked once.
  bool is_upstreams_ = false;
  std::optional<bool> was_pool_paused_;  // When it could last be read.
  bool has_disagreed_ = false;           // The last check before an update, with `findings_`.
  bool has_applied_ = false;
  bool has_accepted_boot_ = false;
  // What has been said, so that it is not said again.
  plan::TargetName warned_of_;
  std::string unknown_release_;
  std::string preview_error_;
  std::string told_of_trial_;

  Stopwatch stopwatch_;
  RetryTimer retry_;
  PoolTimer pool_timer_;
  std::optional<Clock::time_point> look_again_;  // At the disk, or for the operator's policy.
};

}  // namespace mcd::engine
