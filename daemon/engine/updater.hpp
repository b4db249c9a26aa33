#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "daemon/host/machine.hpp"
#include "daemon/lifecycle/facts.hpp"
#include "daemon/lifecycle/trial.hpp"

namespace mcd::engine {

namespace step = lifecycle::step;

struct Outcome {
  enum class Recovery { nothing, undone, completed };
  Recovery recovery = Recovery::nothing;  // What became of a transaction that `recover` found.
  std::vector<store::KeptEdit> edits;
  std::vector<rendering::Action> done;
  std::vector<rendering::Action> pending;  // A reboot with its drain; on an offline tree, everything.
  bool changed_files = false;              // By a commit that the caller did not ask for.
  bool staged_os = false;
  bool began_trial = false;
  std::optional<lifecycle::Closed> waits;  // For a window, so nothing was changed.
  bool rebooted = false;                   // The reboot that was pending has happened, into the right OS.
};

// Staging the OS or an action failed after the commit. The node is whole, and the failure is recorded.
class UpdateFailed : public std::runtime_error {
 public:
  // With no action, it was the OS.
  UpdateFailed(const std::string& message, plan::TargetName target, std::optional<rendering::Action::Type> action)
      : std::runtime_error(message), target_(std::move(target)), action_(action) {}
  const plan::TargetName& target() const { return target_; }
  std::optional<rendering::Action::Type> action() const { return action_; }

 private:
  plan::TargetName target_;
  std::optional<rendering::Action::Type> action_;
};

// The one writer of a node's files and update records. It holds the exclusive lock for as long as it lives.
class Updater {
 public:
  // The trail gives `cause` as the reason for each commit that the caller asks for.
  Updater(const host::Parts& parts, host::LockTimeout timeout, std::string cause = "");

  // Takes whatever an earlier process or boot left as far as it goes. Throws UpdateFailed when that is a failure.
  Outcome recover(lifecycle::Leave leave = lifecycle::Leave::nothing);
  // Commits the plan, which must have been made under this lock, and takes it as far as it goes without a reboot.
  // Refuses while a transaction is unfinished. `committed` runs between the two, whatever follows. Throws UpdateFailed.
  Outcome apply(const plan::Plan& plan, const std::function<void(const std::vector<store::KeptEdit>&)>& committed = {});

  // Ends the trial, or sends the node back as far as it goes without a reboot. Does nothing unless the node is still on
  // the trial that was `judged`. Throws UpdateFailed.
  Outcome conclude(const lifecycle::Trial& judged, const lifecycle::Verdict& verdict);
  // A person ends the open trial as passed. Returns its config, and throws if there is none.
  std::string accept(const std::string& who);
  // Records what a judge has learned: that the Node has been Ready, and of a sick peer.
  void note(const lifecycle::Trial& learned);
  // Before a fast reboot, which only an update on trial may have.
  void note_reboot(plan::RebootMethod method);
  // The node has recovered on the old config of a rejected update.
  void allow_second_try(const lifecycle::Trial& judged);
  // Upstream's daemon has the node.
  void drop_trial();

  // Sets a journal that cannot be recovered aside, and returns where it went.
  std::string abandon_journal();
  // The next update does everything again, with a reboot. So a damaged journal or record can be set aside.
  void force();
  void forget_rejection();
  void reject(const lifecycle::Rejection& rejection) { disk_.save_rejection(rejection); }
  // The reboot that a local command left pending becomes the cluster's.
  void hand_reboot_to_daemon();
  // For `status`. A failure to write it is only logged.
  void record_result(const lifecycle::Result& result);
  // The node is known to be well at `target`, so no failure is left to report or to avoid.
  void record_success(const plan::TargetName& target);

 private:
  using Event = store::TrailEntry::Kind;
  using Ending = store::TrailEntry::Outcome;

  // Each returns whether another step follows.
  bool take(const step::StageOs& step);
  bool take(const step::RunActions& step);
  bool take(const step::Accept& step);
  bool take(const step::AwaitFullReboot& step);
  bool take(const step::Revert&);
  bool take(const step::AbandonOs& step);
  bool take(const step::RecordTrial& step);
  bool take(const step::GoBackOs&);
  bool take(const step::GoBackFiles& step);
  bool take(const step::KeepFailedUpdate& step);
  bool take(const step::Finish&);

  void begin();
  Outcome advance(lifecycle::Leave leave = lifecycle::Leave::nothing);
  bool leaves(lifecycle::Leave leave) const;
  Outcome leave_pending();
  bool is_on(const lifecycle::Trial& judged) const;
  void store_trial(std::optional<lifecycle::Trial> trial);
  void release_origin_unless(const std::optional<lifecycle::Trial>& next);
  void note_origin(const std::string& deployment);
  bool is_superseded(const std::string& deployment) const;
  void reboot_for_trial(const std::string& cause);
  void restore_lost_files();
  lifecycle::BootFacts boot_facts() const;

  static store::TrailEntry::Kind kind_of(const plan::Plan& plan);
  // A repair has none.
  std::optional<lifecycle::CommitRecords> prepare_commit(const plan::Plan& plan);
  void commit(const plan::Plan& plan);
  void commit(const plan::Plan& plan, std::optional<lifecycle::CommitRecords> records, store::TrailEntry entry);
  void finish_journal();
  void save_pending();
  bool holds_other_than(const plan::TargetName& target) const;
  std::optional<plan::Plan> plan_way_back(plan::Initiator by) const;
  void commit_way_back(const plan::Plan& plan, lifecycle::CommitRecords records);
  void begin_revert(lifecycle::PendingUpdate update, std::string reason);
  void restore_earlier_os(const lifecycle::PendingUpdate& failed);
  void tell(store::TrailEntry::Kind kind, store::TrailEntry::Outcome outcome, const plan::TargetName& target = {},
            const std::string& reason = "");

  host::Parts node_;
  host::Disk& disk_;
  host::Services& services_;
  os::System* os_;
  store::Trail& trail_;
  std::string cause_;
  std::shared_ptr<void> lock_;

  // Of the call in progress. `state_.pending` runs ahead of the store until Finish, as its steps can be repeated.
  lifecycle::State state_;
  lifecycle::Runtime runtime_;
  Outcome outcome_;
  std::optional<rendering::Action::Type> failed_action_;
  std::optional<UpdateFailed> failure_;
};

}  // namespace mcd::engine
