#pragma once

#include <string>

#include "daemon/cluster/events.hpp"
#include "daemon/cluster/metrics.hpp"
#include "daemon/cluster/node_status.hpp"
#include "daemon/control/configs.hpp"
#include "daemon/state/machine.hpp"
#include "daemon/state/settle.hpp"

namespace mcd::control {

// Says each of the node's states everywhere that it shows: annotations, the MachineConfigNode, events, metrics, the
// log and systemd's status line. Saying what is already said costs no request.
class Reporter {
 public:
  Reporter(const state::Machine& machine, cluster::Api& api, cluster::Events& events, cluster::Metrics& metrics,
           const std::string& payload_version);

  void working(const TargetName& target);
  void applying();
  // What followed a commit or a recovery.
  void settled(const state::Settled& settled);
  void rebooting(const std::string& why);
  void done(const TargetName& target);
  void degraded(const std::string& reason);
  void unreconcilable(const std::string& reason);
  void update_failed(const state::UpdateFailed& failure);

  void flush();

 private:
  // Each returns whether that changed anything.
  bool annotate(const std::string& state, const std::string& reason, cluster::AnnotationPatch more);
  bool say(const std::string& state, const std::string& reason);
  bool enter(const std::string& state, const cluster::AnnotationPatch& more = {});
  bool enter_failure(const std::string& state, const std::string& reason);

  const state::Machine& machine_;
  cluster::Api& api_;
  cluster::Events& events_;
  cluster::Metrics& metrics_;
  cluster::NodeStatus status_;
  std::string said_;
};

}  // namespace mcd::control
