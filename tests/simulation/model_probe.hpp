#pragma once

#include "daemon/health/probe.hpp"
#include "tests/simulation/model_cluster.hpp"
#include "tests/simulation/model_node.hpp"

namespace simulation {

// What a judge sees of the model node and its cluster. Its time limit is short, so that a verdict takes few steps.
class ModelProbe final : public health::Probe {
 public:
  ModelProbe(ModelNode& model, const ModelCluster& cluster) : node_(model), cluster_(cluster) {}

  bool check_fails = false;  // On every config.
  bool has_sick_peer = false;

  std::shared_ptr<void> take_turn() override {
    return {this, [](void*) {}};
  }
  plan::HealthPolicy policy() override { return {.timeout = std::chrono::seconds(1)}; }

  systemd::SystemState system_state() override {
    return node_.is_going_down ? systemd::SystemState::stopping : systemd::SystemState::running;
  }

  health::NodeReport node(const std::string&) override {
    using Standing = health::NodeReport::Standing;
    if (!cluster_.is_up() || !node_.has_network()) return {Standing::silent};
    return {cluster_.truth().kubelet_boot_id == node_.boot_id() ? Standing::ready : Standing::not_ready, "",
            cluster_.truth().hold.has_value()};
  }

  health::SickPeers sick_peers(const std::string&) override {
    return std::vector<std::string>(has_sick_peer ? 1 : 0, "peer");
  }

  std::optional<health::ProgramFailure> run_checks(health::Duration) override {
    return check_fails ? std::optional(health::ProgramFailure{"fails"}) : std::nullopt;
  }

  std::set<std::string> stopped_among(const std::set<std::string>&) override { return {}; }
  std::string journal_of(const std::string&) override { return ""; }

 private:
  ModelNode& node_;
  const ModelCluster& cluster_;
};

}  // namespace simulation
