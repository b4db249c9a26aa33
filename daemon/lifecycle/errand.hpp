#pragma once

#include <vector>

#include "daemon/lifecycle/facts.hpp"

// What a command has the engine do. Unlike the daemon's work, an errand has an end.
namespace mcd::lifecycle {

enum class Stage {
  recover,
  finish_boot,  // Accepts a boot that has no trial, since that update may still have its after-update hooks to run.
  update,
  trial,  // Judges whatever is on trial, goes back if it fails, and reboots if that needs it.
  report,
  reboot,  // If the update needs it.
  force_reboot,
  after_update,
  forget_failure,  // An update with nothing to change records no result, so `status` would go on reporting the last.
};

// What the person who gave the command allows.
struct Permission {
  enum class Rejected {
    refuse,
    withdraw,  // As `refuse`, and to name another config gives the rejected one up.
    retry
  };
  enum class When { now, in_a_window };
  bool may_reboot = false;
  Rejected rejected = Rejected::refuse;
  When when = When::now;
};

struct Errand {
  std::vector<Stage> stages;
  Permission permission;
  Leave leave = Leave::nothing;  // Of the stage `recover`.

  static Errand change(Permission permission);
  static Errand apply(Permission permission);
  static Errand recover(Permission permission, Leave leave);
  static Errand judge();
};

// What a command's update comes to, beyond what the daemon's does.
struct Planned {
  enum class Effect { nothing, mends, new_config };
  Effect effect = Effect::nothing;
  TargetName target;
  std::string digest;
  bool has_reboot_hooks = false;
};

// How far an errand has come.
struct Progress {
  std::size_t stage = 0;
  // What the last recovery was to leave, for as long as nobody else can have changed the node since.
  std::optional<Leave> recovered;
  bool has_seen_failure = false;  // A recovery found that an earlier update had failed.
  Planned planned;
  enum class Update { not_begun, begun, on_trial };
  Update update = Update::not_begun;
  bool is_reboot_pending = false;
};

// Who else may be looking after the node.
enum class Other {
  nobody,
  daemon,   // It can mend a node that has the new files without their OS, and its time for that is not up.
  upstream  // machine-config-daemon is running.
};

}  // namespace mcd::lifecycle
