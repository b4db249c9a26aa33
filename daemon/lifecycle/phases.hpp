#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "daemon/lifecycle/state.hpp"
#include "daemon/plan/plan.hpp"

// An update's phases from its commit on, and every transition between them. All of it is pure: the Updater gathers the
// facts and carries the steps out, in the same way after a commit, a crash and a reboot. docs/architecture.md has the
// diagram.
namespace mcd::lifecycle {

enum class Phase {
  idle,
  interrupted,      // A transaction was cut short before its commit, or in its clean-up.
  os_to_stage,      // The files are new, and the next boot's deployment is not.
  actions_due,      // Reloads and restarts have yet to run.
  cleaning_up,      // Only the old files are left to delete.
  awaiting_reboot,  // Nothing more can be done in this boot.
  awaiting_boot,    // The same for an offline tree, whose every action is pending.
  rebooted,         // The update is from an earlier boot, so this one must be judged.
  reverting,        // Staging or an action failed, and the journal takes the files back.
  abandoning_os,    // The OS is given up after the journal has gone, so the files go back by an update of their own.
  booted_on_trial,  // The trial has yet to count this boot.
  on_trial,         // The update is in effect, and the verdict is open.
  going_back,       // The trial has failed.
};

Phase phase_of(const State& state, const Runtime& runtime);
// Whether only a reboot, a verdict or another update can move the node on.
bool is_at_rest(Phase phase);

// How a boot compares with the OS that was pending.
struct BootedOs {
  std::optional<std::string> mismatch;  // The first.
  std::string deployment;
  std::optional<std::string> finalization_error;
  bool upstream_has_moved_on = false;  // Another daemon has applied a config since.
  bool has_new_entry = false;          // The staged deployment was finalized, whether or not it is the booted one.
};

// How the administrator has set trials up.
struct TrialSetup {
  bool has_greenboot = false;  // It is enabled, and so judges the boots of a new deployment too.
  enum class Judge { starts, cannot_start, masked };
  Judge judge = Judge::starts;  // The host's.
  bool only_reports = false;
};

struct TrialFacts {
  bool is_superseded = false;  // Another daemon, or an earlier release, has applied a config since.
  std::string deployment;      // The booted one. It is needed when the trial has an origin.
  TrialSetup setup;
};

struct BootFacts {
  Runtime runtime;
  std::optional<BootedOs> os;  // Needed in the phase `rebooted`, when an OS was pending.
  TrialFacts trial;            // Needed in `booted_on_trial` and `going_back`.
};

namespace step {

// `can_revert` says that the old files are still in the journal, and that no boot has seen the new ones.
struct StageOs {
  PendingUpdate update;
  bool can_revert = false;
  std::string warning;
  std::optional<std::string> origin;  // The deployment that the node has left, for a half-made one.
};
struct RunActions {
  bool can_revert = false;
};
// The boot has done what was pending.
struct Accept {
  std::string warning;
  std::optional<std::string> origin;  // The deployment that the node has left.
};
// The boot was a fast one, and has not.
struct AwaitFullReboot {
  PendingUpdate update;
  std::string warning;
  std::optional<std::string> origin;
};
struct Revert {};
using AbandonOs = PendingOs::GivenUp;
// No value ends the trial.
struct RecordTrial {
  std::optional<Trial> trial;
  std::string warning;      // Of an update that stays all the same.
  std::string why_dropped;  // Of a trial that ends with no verdict.
};
// Each deployment has its own /etc, so the old one is booted before the files go back.
struct GoBackOs {};
struct GoBackFiles {
  bool has_another_attempt = false;  // At making the old deployment the default, which comes first.
};
// There is no way back.
struct KeepFailedUpdate {
  std::string cause;
};
// Saves what is still pending, and deletes the journal.
struct Finish {};

}  // namespace step

using Step =
    std::variant<step::StageOs, step::RunActions, step::Accept, step::AwaitFullReboot, step::Revert, step::AbandonOs,
                 step::RecordTrial, step::GoBackOs, step::GoBackFiles, step::KeepFailedUpdate, step::Finish>;

// The journal is recovered before any record is read, so the phase `interrupted` has no step.
Step next_step(const State& state, const BootFacts& boot);

// What a recovery leaves pending for later.
enum class Leave {
  nothing,
  staging,  // An OS that the node has not booted, which may need the network.
  os,
  os_and_services,
};

// Looking at the OS runs a program, and early boot should not wait for that. So `leaves_pending` and
// `may_have_lost_files` call `look` only if they must.
bool leaves_pending(const State& state, const Runtime& runtime, Leave leave, const std::function<BootFacts()>& look);
// Whether the node has booted a deployment whose staging was cut short, and which may lack the config's files.
struct BootedFiles {
  std::string deployment;
  bool is_superseded = false;
};
bool may_have_lost_files(const State& state, const Runtime& runtime, const std::function<BootedFiles()>& look);

// For the way back, or a second boot. It waits for no drain and no person: the node is sick, or has only just come up.
bool must_reboot_for_trial(const State& state);

// What each step leaves. `deployment` is the booted one, and is needed only when an OS is pending or planned.
CommitRecords after_commit(const State& state, const plan::Plan& plan, const Runtime& runtime,
                           const std::string& deployment);

// Once it is known whether the node has a fallback to keep.
void settle_fallback(CommitRecords& records, const plan::Plan& plan, bool has_fallback);
std::string only_reported(const std::string& failure);
Result result_of(const Rejection& rejection);

enum class Staged {
  nothing_to_boot,  // The booted OS is the wanted one, or the tree is offline and has it now.
  deployment,
  boot_entry_was_right,  // Only the running kernel differs.
};
PendingUpdate after_staging(PendingUpdate update, Staged staged, std::string deployment = "");
PendingUpdate after_actions(PendingUpdate update, const Runtime& runtime);

// A revert brings back the update that was pending before. This says whether the staged deployment suits that one too.
bool keeps_deployment(const PendingUpdate& failed, const std::optional<PendingUpdate>& earlier);

bool is_for_a_service(const rendering::Action& action);

}  // namespace mcd::lifecycle
