#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "daemon/lifecycle/phases.hpp"

// All that the engine decides from.
namespace mcd::lifecycle {

inline constexpr std::size_t max_reason_bytes = 2000;
// With the pauses between them, these span about ten minutes.
inline constexpr int max_failed_drains = 4;
// The annotation in which an administrator asks for `repair`, `retry`, `accept` or `force`.
inline constexpr const char* request_annotation = "mcd-agent-request";
// While a Node has this one, no drain begins. Its value is the reason.
inline constexpr const char* hold_annotation = "mcd-agent-hold";

enum class Hook { before_drain, before_reboot, after_update };
enum class NodeState { none, done, working, degraded, unreconcilable };
enum class DrainState {
  none,
  requested,
  drained,
  undone,  // Someone has uncordoned the node since its drain.
  uncordoning,
};

// An update that the controller has scheduled, from its start until the node is Done. The control plane keeps it, so
// that it outlasts restarts and a full disk.
struct ScheduledUpdate {
  TargetName target;
  int failed_drains = 0;
  // Its pool was paused when it began, so a person chose this node, and the pause does not stop it.
  bool is_by_hand = false;
};

// What the control plane says of the node.
struct ClusterFacts {
  TargetName current;
  TargetName desired;
  NodeState state = NodeState::none;
  DrainState drain = DrainState::none;
  std::string drain_config;  // What the open drain is for.
  std::optional<ScheduledUpdate> update;
  std::string request;
  std::optional<std::string> hold;
  std::string kubelet_boot_id;         // Of the last boot in which the kubelet reported; empty when it never has.
  bool is_controllers_choice = false;  // The node controller is known to have set `desired`.
  bool shows_pause = false;            // The Node says that it waits for its pool's pause to end.
  bool is_ready = false;
  bool is_single_node = false;
  bool runs_etcd = false;
  bool is_reachable = true;
  bool is_being_written = false;  // A message is on its way, so these facts are about to change.

  bool is_draining() const { return drain != DrainState::none && drain != DrainState::uncordoning; }
  bool shows_failure() const { return state == NodeState::degraded || state == NodeState::unreconcilable; }
};

// What the node's pool wants.
struct PoolFacts {
  std::string target;  // Empty when the node has no pool, or that cannot be read.
  bool is_paused = false;
  std::string error;
  bool is_worth_another_try = false;  // The error is recent, and of a kind that passes.
};

// The config that the files are at. The disk overrides the control plane here.
struct Held {
  enum class Record {
    whole,
    from_history,    // `currentconfig` is missing or damaged.
    by_upstream_now  // Upstream's daemon wrote it, and no reboot has followed.
  };
  TargetName name;
  Record record = Record::whole;
  Initiator chosen_by = Initiator::command;
};

struct DiskFacts : State {
  Phase phase = Phase::idle;
  Runtime runtime;
  std::optional<Result> last_result;
  // Only the daemon reads these, and only at rest.
  std::optional<Held> held;
  bool is_new = false;  // Provisioning has not recorded the config in full.
  bool is_forced = false;
  bool is_after_update_due = false;
  bool is_shutting_down = false;  // Asked only while the daemon has a reboot pending.
};

// Why a node is Degraded or Unreconcilable, until a fact changes.
struct Blocked {
  std::string reason;
  std::string next;  // What an administrator can do, where the reason does not say.
  NodeState state = NodeState::degraded;
  bool may_pass = false;  // No event tells when the cause goes, so it must be polled.
  std::string gist;       // See TrailEntry.
};

// How the node compares with the config that it holds.
struct Validation {
  std::optional<Blocked> drift;
  bool has_wrong_os = false;
  bool is_repairable = false;  // The drift policy asks for something to be put right.
};

struct UpdateRequest {
  enum class Kind {
    ordinary,
    forced,
    // The files are there and the rest is not: the node is new, or upstream's daemon left in the middle of an update.
    unfinished,
    preview,  // The pool's next config, which is only compared with the node's drift.
  };
  Kind kind = Kind::ordinary;
  TargetName target;
  std::optional<std::string> from;  // The config that an unfinished update started from.
  bool operator==(const UpdateRequest&) const = default;
};

// An update that has passed every check that can be made beforehand.
struct Prepared {
  UpdateRequest request;
  std::vector<rendering::Action> actions;
  bool needs_download = false;
  std::optional<Blocked> drift;  // That holds it up.
  std::vector<plan::Window> windows;

  bool needs(rendering::Action::Type action) const { return has_action(actions, action); }
};

// The time is outside every window.
struct Closed {
  std::int64_t until = 0;  // In seconds since 1970.
  std::chrono::seconds left{};
};

struct Failure {
  enum class Of { disk, update, reboot };
  Of of = Of::update;
  Blocked blocked;
};

// What the process has found out or done. All of it may be lost at any time, at the cost of finding it out again.
struct Memory {
  // These three are of one revision of the disk.
  std::optional<Validation> validation;
  std::optional<Prepared> prepared;
  bool has_reexamined = false;
  std::optional<UpdateRequest> downloaded;
  std::set<Hook> passed_hooks;   // In this try at this update.
  std::set<Hook> slow_hooks;     // Those that have kept it waiting.
  std::optional<Closed> closed;  // By the windows of that update, at this moment.
  bool has_asked_for_reboot = false;

  // The rest is the daemon's.
  bool has_prepared_host = false;
  bool has_adopted = false;
  std::optional<PoolFacts> pool;   // Until it is time to read it again.
  std::string served;              // The request that has been carried out, and is still to be removed.
  bool is_held_up = false;         // The control plane is not giving what the update needs.
  std::optional<Failure> failure;  // Until it is time to try again.
  bool is_retry = false;           // The last try at the desired config failed.
};

}  // namespace mcd::lifecycle
