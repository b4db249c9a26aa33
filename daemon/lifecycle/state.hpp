#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/os/system.hpp"
#include "daemon/plan/intent.hpp"
#include "daemon/plan/reboots.hpp"
#include "daemon/runtime/variant.hpp"
#include "fsops/transaction.hpp"

// All that a node remembers of its updates. phases.cpp says what follows from it.
namespace mcd::lifecycle {

using JournalPhase = fsops::Transaction::Phase;
using plan::Initiator;
using plan::TargetName;

// A tree that is not booted, such as an image that is being built.
struct Offline {};
// A machine that is running, and whose systemd the daemon cannot ask.
struct Unreachable {};
struct Boot {
  std::string id;             // The kernel's, which the kubelet reports.
  unsigned soft_reboots = 0;  // Each begins another boot of that kernel.
  bool operator==(const Boot&) const = default;
};
using Runtime = std::variant<Offline, Unreachable, Boot>;

// As the records and reports spell it, which is empty with no boot.
inline std::string boot_id_of(const Runtime& runtime) { return is<Boot>(runtime) ? std::get<Boot>(runtime).id : ""; }
inline Boot boot_of(const Runtime& runtime) { return is<Boot>(runtime) ? std::get<Boot>(runtime) : Boot(); }
inline bool is_same_boot(const Runtime& a, const Runtime& b) { return boot_of(a) == boot_of(b); }

struct PendingOs {
  struct ToStage {};
  // In the boot that the update names.
  struct Staged {
    std::string deployment;  // Empty when none had to be made, and in the records of earlier releases.
  };
  // It stays pending until the files are back.
  struct GivenUp {
    std::string reason;
    std::string finalization_error;  // The journal's words, when they are the cause.
  };
  os::Transition transition;
  std::variant<ToStage, Staged, GivenUp> stage;
  int attempts = 0;
  std::string origin;  // The deployment that was booted when the OS update began.
};

// What a committed update still needs before it is in effect.
struct PendingUpdate {
  TargetName target;
  Runtime runtime;
  std::vector<rendering::Action> actions;
  Initiator committed_by = Initiator::command;
  Initiator rebooted_by = Initiator::command;  // The daemon only if the cluster asked for the reboot.
  std::optional<PendingOs> os;
  plan::RebootChoice reboot;

  bool reboots() const { return has_action(actions, rendering::Action::Type::reboot); }
  template <typename Stage>
  bool has_os() const {
    return os && is<Stage>(os->stage);
  }
};

// A committed update that the journal is taking back, because staging its OS or one of its actions failed.
struct Revert {
  std::string reason;
  PendingUpdate update;  // Its actions are those that ran on the new files, and must run again on the old.
};

// An update that restarts or reboots something, from its commit until the node is known to be healthy or is back.
struct Trial {
  struct Testing {};
  // The node is to go back.
  struct Failed {
    std::string reason;
    int attempts = 0;  // At making the old deployment the default.
  };
  // `target` is the old config now. It gets the same checks, and whatever they find, it stays.
  struct GoneBack {};
  // greenboot has booted the old deployment, and has yet to make that the default. The trial fails after that.
  struct FallingBack {};
  std::variant<Testing, Failed, GoneBack, FallingBack> stage;
  TargetName target;
  std::string digest;
  std::string previous_digest;
  plan::TrialTerms terms;
  Initiator by = Initiator::command;
  std::vector<rendering::Action> actions;  // They put the update into effect, and run again on the way back.
  std::set<std::string> working_units;     // These worked before the update, and so must after it.
  std::set<std::string> other_units;
  std::set<std::string> ended_units;      // Those that worked and had ended. They are jobs, whatever their type.
  std::set<std::string> restarted_units;  // Those that worked only after systemd had restarted them.
  std::set<std::string> quadlets;         // Those that worked, and that the new config still has a quadlet for.
  bool is_second_try = false;
  std::string symptom;  // Of its failure. See Verdict.

  Boot boot;                          // The latest that it has seen.
  int boots = 0;                      // Since the commit.
  bool was_ready = false;             // The Node has been Ready in that boot.
  std::optional<std::string> origin;  // The deployment to go back to, once the node has booted another.
  std::string origin_config;          // The one whose files that deployment was left with.
  std::string sick_peer;              // A control-plane node that the daemon has found not Ready, in that boot.
  bool changes_image = false;
  std::vector<std::string> changed_paths;  // The first hundred, as evidence if a unit fails.
  // Jobs that have failed in one boot. The next decides, and the trial awaits that until it has counted it.
  std::set<std::string> doubted_jobs;
  bool awaits_second_boot = false;
  // How the agent has rebooted into it. A fast reboot may itself be the cause of a failure, so a full one follows that.
  plan::RebootMethod reboot = plan::RebootMethod::full;

  bool has_failed() const { return is<Failed, FallingBack>(stage); }
  bool earns_full_boot() const { return is<Testing>(stage) && reboot != plan::RebootMethod::full; }
  bool has_had_second_boot() const { return !doubted_jobs.empty() && !awaits_second_boot; }
  // The same stage of one trial, in one boot.
  bool is_same_as(const Trial& other) const {
    return stage.index() == other.stage.index() && target == other.target && digest == other.digest &&
           boot == other.boot;
  }
};

// An update that was given up. It is not tried again unasked, and stands until another update is committed.
struct Rejection {
  enum class Cause { os, health };
  TargetName target;
  std::string reason;
  std::string finalization_error;
  Cause cause = Cause::os;
  // Only for the cause `health`.
  std::optional<std::string> digest;
  bool is_old_config_sick = false;
  // If the old config was as sick, the cause may have been elsewhere. So the daemon tries the update once more, as soon
  // as the node is healthy.
  enum class SecondTry { not_earned, on_recovery, due, spent };
  SecondTry second_try = SecondTry::not_earned;
  std::optional<Trial> old_trial;  // What that recovery is judged by.
};

// How the last update ended. It is only a report: no update depends on it.
struct Result {
  enum class Outcome { applied, failed, os_failed };
  Outcome outcome = Outcome::applied;
  TargetName target;
  std::string reason;                   // Of one that was applied: what its trial only warned of.
  bool was_reverted = false;            // It failed after its commit.
  std::set<std::string> working_units;  // Of one that has passed its trial: those that worked before it.
  bool operator==(const Result&) const = default;
};

struct State {
  std::optional<JournalPhase> journal;
  std::optional<PendingUpdate> pending;
  std::optional<Revert> revert;
  std::optional<Rejection> rejected;
  std::optional<Trial> trial;

  bool daemon_reboots() const { return pending && pending->rebooted_by == Initiator::daemon && pending->reboots(); }
  // A local command made the update, and the daemon has been asked for its reboot.
  bool has_taken_over_reboot() const { return daemon_reboots() && pending->committed_by == Initiator::command; }
  template <typename Stage>
  bool has_trial() const {
    return trial && is<Stage>(trial->stage);
  }
  // Two versions of a hand-written config share a name, so the digest decides where both sides have one.
  bool rejects(const TargetName& target, const std::optional<std::string>& digest = {}) const {
    return rejected && (digest && rejected->digest ? digest == rejected->digest : target == rejected->target);
  }
};

// The records as a commit leaves them. They are part of its transaction, so a revert brings the old ones back.
struct CommitRecords {
  // What becomes of the config that the files go back to if the OS is given up or the trial fails.
  enum class Fallback { none, previous_config, keep };
  std::optional<PendingUpdate> pending;
  Fallback fallback = Fallback::none;
  std::optional<Rejection> rejected;
  Result result;
  std::optional<Trial> trial;
};

}  // namespace mcd::lifecycle
