#include "daemon/sources/hypershift/protocol.hpp"
#include "tests/support/catch.hpp"

namespace mcd::hypershift {

using namespace std::chrono_literals;
using lifecycle::NodeState;

TEST_CASE("a hosted node that was never updated holds the config that provisioned it") {
  CHECK_FALSE(facts_of(openshift::NodeView(), "first"));
  CHECK(facts_of({.annotations = {{"desiredConfig", "b"}}}, "first").value().current.config == "first");
  CHECK(facts_of({.annotations = {{"desiredConfig", "b"}, {"currentConfig", "a"}}}, "first").value().current.config ==
        "a");
}

TEST_CASE("a hosted node is finished once the controller has nothing to wait for") {
  openshift::NodeView node{.annotations = {{"desiredConfig", "a"}, {"currentConfig", "a"}, {"state", "Done"}}};
  CHECK(is_finished(node));
  CHECK(is_finished({}));
  const auto [name, value] = GENERATE(table<std::string, std::string>(
      {{"desiredConfig", "b"}, {"state", "Degraded"}, {"desiredDrain", "drain-a"}, {"desiredDrain", "uncordon-a"}}));
  node.annotations[name] = value;
  CHECK_FALSE(is_finished(node));
}

TEST_CASE("hosted nodes that failed at different times let the controller go on at the same time") {
  const std::chrono::sys_seconds opening{1000 * opening_period};
  const auto since =
      opening - GENERATE(as<std::chrono::seconds>(), opening_length, opening_period, 9 * opening_period + 7s);
  CHECK(failure_state(since, opening - 1s).state == NodeState::degraded);
  CHECK(failure_state(since, opening - 1s).lasts == 1s);
  CHECK(failure_state(since, opening).state == NodeState::unreconcilable);
  CHECK(failure_state(since, opening + 3s).lasts == opening_length - 3s);
  CHECK(failure_state(since, opening + opening_length).state == NodeState::degraded);
}

TEST_CASE("a hosted node's failure shows as Degraded first, whenever it comes") {
  const std::chrono::sys_seconds opening{1000 * opening_period};
  const auto since = opening + GENERATE(-1s, 0s, 1s);
  CHECK(failure_state(since, opening + 2s).state == NodeState::degraded);
  CHECK(failure_state(since, opening + opening_period).state == NodeState::unreconcilable);
}

}  // namespace mcd::hypershift
