#pragma once

#include <array>
#include <optional>
#include <string>

#include "daemon/health/hooks.hpp"
#include "daemon/update/machine.hpp"
#include "tests/simulation/catalog.hpp"
#include "tests/simulation/faults.hpp"

// A node's disk, OS and services, behind the interfaces that the real Updater uses.
namespace simulation {

namespace plan = mcd::plan;
namespace update = mcd::update;

// All that a transaction covers.
struct Files {
  const Spec* config = &catalog().front();
  std::array<bool, path_count> is_edited{};
  bool is_upstreams = false;
  bool is_from_cluster = true;
  std::optional<update::PendingUpdate> pending;
  const Spec* fallback = nullptr;
  std::optional<update::Rejection> rejected;
  std::optional<update::Result> result;
  std::optional<update::Trial> trial;
};

class ModelNode final : public update::UpdateStore,
                        public update::Services,
                        public update::Trail,
                        public mcd::os::System {
 public:
  ModelNode(Faults& faults, Regressions regressions) : faults_(faults), regressions_(regressions) {}

  Files files;
  bool is_forced = false;
  bool has_news = false;  // For the drift watch.
  std::optional<mcd::health::Hook> hook_says_no;
  bool is_after_update_due = false;
  bool is_going_down = false;
  bool upstream_wrote_in_this_boot = false;
  bool is_judge_started = false;  // The host's, by a restart update or a boot.
  int boots = 1;
  // What the service and the boot have read.
  Contents in_effect{};

  update::Parts parts() { return {*this, *this, this, *this}; }
  // As the planner would. `goes_back` leaves the OS alone.
  plan::Plan plan_for(const Spec& target, bool in_cluster, bool must_reboot, bool goes_back = false) const;
  bool runs_os_of(const Spec& spec) const;
  bool has_network() const { return in_effect[reboots] != network_fails; }
  bool runs_kubelet() const { return in_effect[reboots] != kubelet_fails; }
  bool runs_service() const;
  // A clean shutdown finalizes the staged deployment. The boot runs `recover --skip-os`, as the boot unit does.
  void boot(bool was_clean);

  std::optional<mcd::fsops::Lock> lock(mcd::fsops::Lock::Mode, update::LockTimeout) const override { return {}; }
  std::optional<update::JournalPhase> journal() const override { return journal_; }
  update::UpdateState load() const override { return {journal_, files.pending, revert_, files.rejected, files.trial}; }
  std::optional<update::Result> load_result() const override { return files.result; }
  bool upstream_has_moved_on() const override { return files.is_upstreams; }
  bool holds_other_than(const plan::TargetName& target) const override { return files.config->name != target.config; }
  std::optional<plan::Plan> plan_lost_files() const override { return std::nullopt; }
  mcd::os::Managed managed() const override { return {}; }
  std::optional<plan::Plan> plan_way_back(bool in_cluster) const override;
  std::vector<update::KeptEdit> commit(const plan::Plan& plan,
                                       const std::optional<update::CommitRecords>& records) override;
  void recover_journal() override;
  void revert_journal() override;
  void finish_journal() override;
  std::string abandon_journal() override { throw Violation{"a sound journal was abandoned"}; }
  void set_damage_aside() override { recover_journal(); }
  void save_pending(const std::optional<update::PendingUpdate>& pending) override;
  void save_revert(const std::optional<update::Revert>& revert) override;
  void save_rejection(const std::optional<update::Rejection>& rejection) override;
  void save_trial(const std::optional<update::Trial>& trial) override;
  void save_result(const update::Result& result) override;

  // Keeps nothing, and checks that the entry is true.
  void record(update::TrailEntry entry) override;

  std::string boot_id() const override { return std::to_string(boots); }
  std::chrono::microseconds uptime() const override { return std::chrono::minutes(1); }
  bool is_shutting_down() const override { return is_going_down; }
  update::UnitStates states_of(const std::set<std::string>& units) const override;
  mcd::update::TrialSetup trial_setup() const override { return {}; }
  void leave_boot_units() override { faults_.point(); }
  void start_judge() override { is_judge_started = true; }
  void run(const mcd::rendering::Action& action) override;
  void reboot(const std::string& why) override;

  bool is_booted() const override { return true; }
  std::vector<mcd::os::Deployment> deployments() override { return {}; }
  std::string booted_deployment() override { return std::to_string(deployment_); }
  bool has_pending() override { return staged_os_.has_value(); }
  std::vector<mcd::os::Mismatch> mismatches(const mcd::os::Transition& transition) override;
  void check(const mcd::os::Transition&) override {}
  void download(const mcd::os::Transition& transition) override;
  void stage(const mcd::os::Transition& transition, const mcd::os::Managed& managed) override;
  void drop_pending() override;
  void drop_rollback() override;
  void return_to(const std::string& deployment) override;
  std::optional<std::string> finalization_error() override { return finalization_error_; }
  void enable_per_object_fsync() override {}
  mcd::os::Originals originals(const mcd::os::Transition&) override { return {}; }
  void remember_originals(const mcd::os::Transition&) override {}
  std::optional<std::string> unmounted_var() override { return std::nullopt; }

 private:
  bool runs_os(const std::string& os) const;
  // Each write may fail, and the process may die on either side of it.
  template <typename Change>
  void write(Change change);

  Faults& faults_;
  Regressions regressions_;
  std::optional<update::JournalPhase> journal_;
  Files old_files_;  // The journal's.
  std::optional<update::Revert> revert_;
  std::string booted_os_ = catalog().front().os;
  int deployment_ = 0;
  int deployments_made_ = 0;
  // The one that is not booted, and whether it is the default.
  std::optional<std::pair<int, std::string>> other_deployment_;
  bool boots_the_other_ = false;
  std::optional<std::string> staged_os_;
  std::optional<std::string> finalization_error_;
};

}  // namespace simulation
