#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/protocol.hpp"
#include "tests/simulation/catalog.hpp"

namespace simulation {

// The API server, and OpenShift's node and drain controllers with their real rules. The daemon's messages become
// annotations through the real protocol. Nothing happens by itself: the simulation gives each part its turn.
class ModelCluster final : public engine::ControlPlane, private host::Events {
 public:
  ModelCluster();

  const Spec* pool_target = &catalog().front();
  bool is_paused = false;
  bool others_are_out = false;  // The pool's other nodes use up maxUnavailable.
  bool budget_blocks = false;
  bool policy_lags = false;
  // Sees each message that would change the Node, as it is sent.
  std::function<void(const engine::Message&)> on_send;

  // The controller has chosen this node, or an administrator has forced it, and it has not been Done since.
  bool is_scheduled = false;
  // What the daemon was last told.
  const Spec* target_as_read = nullptr;
  bool pause_as_read = false;

  const lifecycle::ClusterFacts& truth() const { return truth_; }
  bool is_cordoned() const { return node_.unschedulable; }
  // A drain has finished, and the node has been cordoned ever since.
  bool is_drained() const { return is_drained_; }
  bool is_up() const { return is_up_; }
  // As the pool counts it.
  bool is_done_at(const Spec& spec) const;

  void annotate(const openshift::AnnotationPatch& patch);
  void set_up(bool is_up);
  void report_boot(const std::string& boot_id);
  // A patch that was on its way may still arrive.
  void daemon_died(bool patch_arrives);

  // Each returns whether it did anything.
  bool answer_daemon();
  bool run_node_controller();
  bool run_drain_controller();

  std::optional<lifecycle::ClusterFacts> facts() const override;
  std::uint64_t changes() override { return changes_; }
  engine::Fetched<std::optional<std::string>> config(const std::string& name) override;
  engine::Fetched<engine::ClusterPolicy> policy() override { return {{{disruption_policy(), policy_lags}}}; }
  std::optional<lifecycle::PoolFacts> pool() override;
  void forget_answers() override { config_ = pool_ = Question::unasked; }
  bool send(const engine::Message& message) override;
  bool is_refusing_writes() const override { return !is_up_; }
  void note(engine::Milestone, const std::string&) override {}
  host::Events& events() override { return *this; }
  void flush(loop::Duration) override { answer_daemon(); }
  const std::string& node_name() const override { return node_.uid; }

 private:
  enum class Question { unasked, asked, answered };

  void normal(std::string_view, std::string_view) override {}
  void warning(std::string_view, std::string_view) override {}
  void changed();
  void deliver_patch();

  openshift::NodeView node_;
  lifecycle::ClusterFacts truth_;
  std::uint64_t version_ = 0;
  bool is_drained_ = false;
  bool is_up_ = true;

  // The daemon's side. Its copy of the Node stands still in an outage.
  std::optional<openshift::NodeView> stale_node_;
  bool knows_node_ = true;
  std::uint64_t changes_ = 0;
  std::optional<openshift::NodePatch> patch_;
  std::uint64_t patch_version_ = 0;
  Question config_ = Question::unasked;
  Question pool_ = Question::unasked;
  lifecycle::PoolFacts pool_answer_;
};

}  // namespace simulation
