#pragma once

#include <functional>
#include <variant>

#include "daemon/lifecycle/errand.hpp"

// What the engine does next. Each decision is one short step, and waiting is a decision too, so nothing that the engine
// waits for holds up anything else. docs/architecture.md has the diagram.
namespace mcd::lifecycle {
namespace decision {

// The steps of every update, in order.
struct Recover {
  Leave leave = Leave::nothing;
};
struct Prepare {
  UpdateRequest request;
};
struct Download {
  UpdateRequest request;
};
struct RunHook {
  Hook hook = Hook::before_drain;
  TargetName target;
};
struct Apply {};
struct Reboot {
  std::string why;
};
// Takes one look at the node on trial.
struct Judge {
  Trial trial;
  bool is_ready = false;  // The Node is known to be Ready from this boot.
};
// The same, at a node that was sick on its old config too, to see whether it has recovered.
struct Reexamine {
  Trial trial;
};
struct Wait {
  enum class For { node, write, config, policy, drain, reboot, kubelet, uncordon, daemon };
  For what = For::node;
};

// Only the daemon's, on the disk.
struct PrepareHost {};
// Records the config that the node holds: the history's copy, or else the one named.
struct Adopt {
  std::optional<TargetName> from_cluster;
};
struct Validate {};
struct Repair {};
struct TakeOverReboot {};

// Only the daemon's, with the control plane. `Blocked` is one of these too.
struct Initialise {};
struct Announce {
  TargetName target;
  bool is_scheduled = false;
  bool is_by_hand = false;
};
// An administrator keeps the update from beginning.
struct Hold {
  enum class By { annotation, window, pause };
  By by = By::annotation;
};
struct Drain {
  TargetName target;
};
struct Uncordon {
  enum class Cause { completion, failure, pause };
  Cause cause = Cause::completion;
};
struct ReadPool {};
// Makes the config that the node holds the desired one.
struct Withdraw {
  bool is_complete = false;  // And the current one.
};
// An administrator's request is carried out, and then removed.
struct Serve {};
struct Acknowledge {};
struct Complete {};

// Only a command's, for which `Blocked` is its failure.
struct Report {};
// The update is left for a window.
struct Defer {};
struct DropTrial {};
struct ForgetFailure {};
struct EndStage {
  std::string warning;
};

}  // namespace decision

using Decision =
    std::variant<decision::Recover, decision::Prepare, decision::Download, decision::RunHook, decision::Apply,
                 decision::Reboot, decision::Judge, decision::Reexamine, decision::Wait, decision::PrepareHost,
                 decision::Adopt, decision::Validate, decision::Repair, decision::TakeOverReboot, decision::Initialise,
                 decision::Announce, decision::Hold, decision::Drain, decision::Uncordon, decision::ReadPool,
                 decision::Withdraw, decision::Serve, decision::Acknowledge, decision::Complete, Blocked,
                 decision::Report, decision::Defer, decision::DropTrial, decision::ForgetFailure, decision::EndStage>;

struct DaemonFacts {
  const std::optional<ClusterFacts>& cluster;
  const DiskFacts& disk;
  const Memory& memory;
};

struct CommandFacts {
  const Errand& errand;
  const Progress& progress;
  const Memory& memory;
  // To read the disk takes the lock, for which a command may have given up waiting. So these are asked only if need be.
  std::function<const DiskFacts&()> disk;
  std::function<Other()> other;
};

Decision decide(const DaemonFacts& facts);
Decision decide(const CommandFacts& facts);

// Whether a job that began for one decision goes on through the other.
bool goes_on_through(const Decision& job, const Decision& next);
// What an update needs between its plan and its commit. `leave_to_disturb` returns nothing once it is given.
std::optional<Decision> before_commit(const Memory& memory, const std::optional<Decision>& leave_to_disturb,
                                      bool asks_reboot_hooks);

decision::Reboot reboot_into(const DiskFacts& disk);
// Whether a node that waits to begin an update can say Done at the config that it holds, as after drift is mended.
bool is_untouched_and_well(const DaemonFacts& facts);
bool looks_set_by_hand(const ClusterFacts& cluster, const Memory& memory);
// A daemon that runs as a service of the host cannot assume that the kubelet works, so it asks whether that has
// reported from this boot. This is also true when the kubelet has never reported, or the boot is unknown.
bool kubelet_has_reported(const ClusterFacts& cluster, const DiskFacts& disk);

}  // namespace mcd::lifecycle
