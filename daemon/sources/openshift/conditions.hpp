#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/node_status.hpp"

namespace mcd::openshift {

// The daemon's messages as conditions of the MachineConfigNode. Which conditions there are depends on the feature
// gates, so the first ones wait here while those are read. From then on it follows the gates and the release.
class Conditions {
 public:
  Conditions(Api& api, std::string payload_version);
  Conditions(const Conditions&) = delete;
  Conditions& operator=(const Conditions&) = delete;
  ~Conditions() { api_.on_release({}); }

  void working(const std::string& config);
  // The node is back from its reboot, and takes workloads again.
  void resumed();
  void done(const std::string& config, bool ends_update);
  void failed(const engine::message::Failed& failed, const NodeView& node);
  void note(engine::Milestone progress, const std::string& text);

  bool is_busy() const { return status_ ? status_->is_busy() : !backlog_.empty(); }

 private:
  struct Change {
    Condition condition;
    Truth truth;
    std::string message;
  };

  void set(Condition condition, Truth truth, const std::string& message);
  void gates_read();
  FeatureGates gates() const;

  Api& api_;
  std::string payload_version_;
  std::unique_ptr<kube::Call> gates_;
  std::optional<std::string> gates_body_;
  std::optional<kube::ObjectWatch> gates_watch_;
  bool has_resumed_ = false;
  std::vector<Change> backlog_;
  std::optional<NodeStatus> status_;
};

}  // namespace mcd::openshift
