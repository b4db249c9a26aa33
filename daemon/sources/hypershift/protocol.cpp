#include "daemon/sources/hypershift/protocol.hpp"

namespace mcd::hypershift {

using lifecycle::NodeState;

std::optional<lifecycle::ClusterFacts> facts_of(const openshift::NodeView& node, const std::string& provisioned) {
  auto facts = openshift::facts_of(node);
  if (facts.desired.config.empty()) return std::nullopt;
  if (facts.current.config.empty()) facts.current.config = provisioned;
  return facts;
}

bool is_finished(const openshift::NodeView& node) {
  const auto facts = openshift::facts_of(node);
  if (facts.desired.config.empty()) return true;
  return facts.current == facts.desired && facts.state == NodeState::done && facts.drain == lifecycle::DrainState::none;
}

FailureState failure_state(std::chrono::sys_seconds failing_since, std::chrono::sys_seconds now) {
  const auto into_period = now.time_since_epoch() % opening_period;
  const bool has_been_seen = now - into_period - failing_since >= opening_length;
  if (has_been_seen && into_period < opening_length) return {NodeState::unreconcilable, opening_length - into_period};
  return {NodeState::degraded, opening_period - into_period};
}

}  // namespace mcd::hypershift
