#include "tests/simulation/model_cluster.hpp"

#include <utility>

namespace simulation {

using lifecycle::NodeState;

ModelCluster::ModelCluster() {
  node_.uid = "node";
  annotate({{"currentConfig", pool_target->name}, {"desiredConfig", pool_target->name}, {"state", "Done"}});
}

void ModelCluster::changed() {
  truth_ = facts_of(node_);
  is_drained_ = node_.unschedulable && (is_drained_ || truth_.drain == lifecycle::DrainState::drained);
  ++version_;
  if (is_up_) ++changes_;
}

void ModelCluster::annotate(const openshift::AnnotationPatch& patch) {
  for (const auto& [name, value] : patch) {
    if (value) {
      node_.annotations[name] = *value;
    } else {
      node_.annotations.erase(name);
    }
  }
  changed();
}

bool ModelCluster::is_done_at(const Spec& spec) const {
  return truth_.state == NodeState::done && truth_.current.config == spec.name && truth_.desired == truth_.current;
}

void ModelCluster::set_up(bool is_up) {
  if (std::exchange(is_up_, is_up) == is_up) return;
  stale_node_ = is_up ? std::nullopt : std::optional(node_);
  knows_node_ = true;
  ++changes_;
  if (is_up) patch_.reset();  // Its try has failed by now.
}

void ModelCluster::report_boot(const std::string& boot_id) {
  node_.boot_id = boot_id;
  node_.is_ready = true;
  changed();
}

void ModelCluster::daemon_died(bool patch_arrives) {
  if (patch_ && patch_arrives && is_up_) deliver_patch();
  patch_.reset();
  forget_answers();
  knows_node_ = is_up_;
}

void ModelCluster::deliver_patch() {
  const auto patch = *std::exchange(patch_, std::nullopt);
  ++changes_;
  if (patch.is_conditional && patch_version_ != version_) return;
  annotate(patch.annotations);
  const bool says_done = patch.annotations.contains("state") && truth_.state == NodeState::done;
  if (says_done && truth_.current == truth_.desired) is_scheduled = false;
}

bool ModelCluster::answer_daemon() {
  if (pool_ == Question::asked) {
    pool_answer_ =
        is_up_ ? lifecycle::PoolFacts{pool_target->name, is_paused} : lifecycle::PoolFacts{.error = "no answer"};
    target_as_read = is_up_ ? pool_target : nullptr;
    pause_as_read = is_up_ && is_paused;
    pool_ = Question::answered;
  } else if (is_up_ && patch_) {
    deliver_patch();
  } else if (is_up_ && config_ == Question::asked) {
    config_ = Question::answered;
  } else {
    return false;
  }
  ++changes_;
  return true;
}

// With maxUnavailable 1, a node gets the pool's config only if it does not count as unavailable itself.
bool ModelCluster::run_node_controller() {
  if (!is_up_ || is_paused || others_are_out || truth_.desired.config == pool_target->name) return false;
  const bool is_failing = truth_.shows_failure() && truth_.current != truth_.desired;
  const bool is_done = truth_.state == NodeState::done && truth_.current == truth_.desired;
  if (node_.unschedulable || !(is_done || is_failing)) return false;
  annotate({{"desiredConfig", pool_target->name}});
  is_scheduled = true;
  return true;
}

// It cordons or uncordons first and answers afterwards, and ignores a request that equals its last answer.
bool ModelCluster::run_drain_controller() {
  const auto request = node_.annotation("desiredDrain");
  if (!is_up_ || request.empty() || request == node_.annotation("lastAppliedDrain")) return false;
  const bool drains = request.starts_with("drain-");
  if (node_.unschedulable != drains) {
    node_.unschedulable = drains;
    changed();
  } else if (drains && budget_blocks) {
    return false;
  } else {
    annotate({{"lastAppliedDrain", request}});
  }
  return true;
}

std::optional<lifecycle::ClusterFacts> ModelCluster::facts() const {
  if (!knows_node_) return std::nullopt;
  auto facts = stale_node_ ? facts_of(*stale_node_) : truth_;
  facts.is_reachable = is_up_;
  facts.is_being_written = patch_ && is_up_;
  return facts;
}

engine::Fetched<std::optional<std::string>> ModelCluster::config(const std::string& name) {
  using Bytes = std::optional<std::string>;
  if (config_ == Question::answered) return {spec_named(name).flaw == ConfigFlaw::missing ? Bytes() : Bytes(name)};
  config_ = Question::asked;
  return {.waiting_for = is_up_ ? "" : "waiting"};
}

std::optional<lifecycle::PoolFacts> ModelCluster::pool() {
  const bool is_answered = pool_ == Question::answered;
  pool_ = is_answered ? Question::unasked : Question::asked;
  return is_answered ? std::optional(pool_answer_) : std::nullopt;
}

bool ModelCluster::send(const engine::Message& message) {
  if (patch_ || !knows_node_) return false;
  auto patch = openshift::patch_for(message, stale_node_ ? *stale_node_ : node_);
  if (patch.annotations.empty()) return true;
  if (is_up_) on_send(message);
  patch_ = std::move(patch);
  patch_version_ = version_;
  return false;
}

}  // namespace simulation
