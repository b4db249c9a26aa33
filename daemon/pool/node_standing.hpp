#pragma once

#include <optional>
#include <string>

#include "daemon/pool/facts.hpp"

namespace mcd::pool {

// Where a node or a pool stands.
enum class Cause {
  // A node's.
  updated,
  waiting,
  failed_earlier,  // On a config that the pool has left, and free to take the new one.
  joining,
  starting,
  held,  // By an administrator's annotation.
  outside_window,
  stopped_by_pause,
  draining,
  applying,
  rebooting,
  uncordoning,
  not_ready,
  cordoned,
  degraded,  // At rest, as for drift.
  update_failed,
  unreconcilable,
  // A pool's.
  paused,
  rendering,
  render_failed,
  building,
  build_failed,
  invalid_selector,
  invalid_max_unavailable,
  other_pool,
  controller_idle,
  uncounted,  // Its nodes are done, and it does not say so.
};

enum class Daemon { unknown, agent, upstream };

// What the controller gives to a pool's nodes.
struct PoolTarget {
  std::string config;
  bool is_layered = false;
  std::optional<std::string> image;  // Of a layered pool; unset when unknown.
  bool is_paused = false;
  Moment pause_changed;
};

struct Standing {
  std::string node;  // Empty for a pool's.
  Cause cause = Cause::updated;
  bool is_stuck = false;  // It will not pass without a person.
  std::string reason;     // In the cluster's words, which are shown and never parsed.
  Moment since;           // It has lasted at least since then.

  Daemon daemon = Daemon::unknown;
  bool is_cordoned = false;
  bool is_single_node = false;
  std::string current;
  std::string current_image;
  std::string desired;
  std::string desired_image;

  // As the node controller judges it.
  bool is_updated = false;
  bool wants_target = false;
  bool is_candidate = false;  // It does not want the target yet, and is fit to be given it.
  int slots = 0;              // What it takes of maxUnavailable. A cordoned node that fails the target takes two.
  bool is_unavailable = false;
};

// The one that last reported.
Daemon daemon_of(const NodeFacts& node);
Standing standing_of(const NodeFacts& node, const PoolTarget& target, std::int64_t now);

// How many minutes a passing cause may last before it counts as stuck. Unset for the others.
std::optional<int> patience_with(Cause cause);
bool is_overdue(Cause cause, Moment since, std::int64_t now);

}  // namespace mcd::pool
