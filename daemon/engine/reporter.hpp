#pragma once

#include <optional>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/engine/updater.hpp"
#include "daemon/host/events.hpp"
#include "daemon/lifecycle/decision.hpp"
#include "daemon/metrics/metrics.hpp"

namespace mcd::engine {

// Says each of the node's states everywhere that it shows: the control plane, events, metrics, the log and systemd's
// status line. It never waits, writes nothing on the node, and saying what is already said costs no request.
class Reporter {
 public:
  Reporter(ControlPlane& control_plane, metrics::Metrics& metrics) : control_plane_(control_plane), metrics_(metrics) {}

  // These two throw when the control plane refuses. `done` returns whether the control plane shows Done yet.
  void working(const message::Working& working);
  bool done(const plan::TargetName& target);
  // The control plane shows Working, perhaps from an earlier process. Only now do the log and the metrics say so.
  void is_working();
  // `next` is what an administrator can do. Returns whether it is news.
  bool failed(message::Failed failed, const std::string& next, const plan::TargetName& desired);
  void waiting(message::Waiting waiting);
  bool has_said_failure() const { return has_said_failure_; }

  // Once in each process, when the facts first allow it: tells of a node that is not as it should be.
  void first_sync(const lifecycle::DaemonFacts& facts);
  void applied(const Outcome& outcome);
  void update_failed(const UpdateFailed& failure);

 private:
  // Returns whether it is news.
  bool say(const std::string& state, const std::string& reason);
  void send_or_log(const Message& message);

  ControlPlane& control_plane_;
  metrics::Metrics& metrics_;
  std::string said_;
  bool has_said_failure_ = false;
  bool has_synced_ = false;
  bool expects_working_ = true;  // Else a Working that the control plane shows is out of date.
  std::string last_refusal_;
};

// Upstream's events around the part of an update that a stop does not interrupt, which lasts as long as this object.
// Each names the config, since an event that repeats an earlier one is sent late.
class UpdateEvents {
 public:
  UpdateEvents(host::Events& events, const plan::Plan& plan);
  UpdateEvents(const UpdateEvents&) = delete;
  UpdateEvents& operator=(const UpdateEvents&) = delete;
  ~UpdateEvents();

  void applied(const Outcome& outcome) const;

 private:
  host::Events& events_;
  std::string config_;
  std::string new_image_;  // Empty when the image stays.
};

// The update that was committed and then failed, for as long as no other has replaced it. It comes from the records,
// since the host may have gone back while no daemon ran.
std::optional<metrics::Rollback> rollback_in(const lifecycle::DiskFacts& disk);

// What holds the update once this is decided. Some steps can come in the middle of a hold, such as those of a daemon
// that has just restarted. For them it is unset, and the metric stays as it is.
std::optional<metrics::Hold> hold_at(const lifecycle::Decision& decision);

}  // namespace mcd::engine
