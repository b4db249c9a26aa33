#include "daemon/pool/advice.hpp"
#include "daemon/pool/upgrade.hpp"
#include "daemon/pool/verdict.hpp"
#include "daemon/runtime/text.hpp"
#include "tests/support/catch.hpp"

namespace mcd::diagnosis {
namespace {

using Catch::Contains;
using State = pool::PoolVerdict::State;
using Images = std::map<std::string, std::string>;
using Names = std::vector<std::string>;
using Annotations = decltype(openshift::NodeView::annotations);

constexpr std::int64_t now = 1'800'000'000;
constexpr std::int64_t ago(std::int64_t minutes) { return now - minutes * 60; }

pool::PoolFacts pool_named(const std::string& name) {
  return {.view = {.name = name, .target = "new", .node_selector = {{name, "Exists"}}}, .last_change = now};
}

// Nodes n0, n1 and so on are Done at "old", in a pool whose target is "new".
struct Rollout {
  pool::ClusterFacts cluster{.pools = {pool_named("worker")}, .images = Images()};

  explicit Rollout(int count = 3) {
    for (int index = 0; index < count; ++index) {
      cluster.nodes.push_back({.name = "n" + std::to_string(index), .view = {.labels = {{"worker", ""}}}});
      set(index, {{"currentConfig", "old"}, {"desiredConfig", "old"}, {"state", "Done"}});
    }
  }

  pool::PoolFacts& pool() { return cluster.pools.front(); }
  pool::NodeFacts& node(int index) { return cluster.nodes.at(index); }

  void set(int index, const Annotations& annotations, std::int64_t minutes = 1, const char* manager = "mcd-agent") {
    for (const auto& [name, value] : annotations) {
      node(index).view.annotations[name] = value;
      node(index).writes[name] = {manager, ago(minutes)};
    }
  }

  void fail(int index, const std::string& reason = "broken") {
    set(index, {{"desiredConfig", "new"}, {"state", "Degraded"}, {"reason", reason}});
  }

  void finish(int index) { set(index, {{"currentConfig", "new"}, {"desiredConfig", "new"}}); }

  pool::PoolVerdict verdict(std::size_t index = 0) const { return pool::judge_pools(cluster, now).at(index); }
  State state() const { return verdict().state; }
  pool::Group first() const { return verdict().groups.at(0); }
  pool::Cause cause() const { return first().standing.cause; }
  std::string next() const { return text::joined(pool::advice_for(first(), "worker").next, "\n"); }
};

TEST_CASE("a node that waits says for what, and one that is held needs a person") {
  Rollout rollout(1);
  rollout.set(0, {{"desiredConfig", "new"}, {"state", "Working"}, {"reason", "waiting to drain"}});
  CHECK(rollout.state() == State::progressing);
  CHECK(rollout.first().standing.reason == "waiting to drain");
  rollout.set(0, {{"mcd-agent-hold", ""}});
  CHECK(rollout.state() == State::stuck);
  CHECK(to_string(rollout.cause()) == "held");
  CHECK_THAT(rollout.next(), Contains("oc annotate node n0 machineconfiguration.openshift.io/mcd-agent-hold-"));
}

TEST_CASE("a pool is done when each node is, and progressing while one can start") {
  Rollout rollout(2);
  CHECK(rollout.state() == State::progressing);
  CHECK(rollout.first().nodes == Names{"n0", "n1"});
  rollout.finish(0);
  rollout.finish(1);
  CHECK(rollout.state() == State::done);
  CHECK(rollout.verdict().updated_count == 2);
  CHECK(rollout.verdict().groups.empty());
  CHECK(Rollout(0).state() == State::done);
}

TEST_CASE("a pool is not done while it says itself that it is not") {
  Rollout rollout(1);
  rollout.finish(0);
  const auto [type, status] = GENERATE(table<std::string, std::string>({{"Updated", "False"}, {"Degraded", "True"}}));
  rollout.pool().conditions.by_type[type] = {status, "its words", ago(1)};
  CHECK(rollout.state() == State::progressing);
  CHECK(to_string(rollout.cause()) == "uncounted");
  rollout.pool().conditions.by_type[type] = {status, "its words", ago(11)};
  CHECK(rollout.state() == State::stuck);
  CHECK(rollout.first().standing.reason == "its words");
}

Names obstacles_in(const pool::Upgrade& upgrade) {
  Names found;
  for (const auto& each : upgrade.obstacles) found.push_back(each.cause + " " + text::joined(each.nodes, " "));
  return found;
}

TEST_CASE("an upgrade is judged by the release that the cluster is going to, or by the one that is asked about") {
  Rollout rollout(3);
  auto& cluster = rollout.cluster;
  cluster.release = {.current = "4.22.3", .desired = "4.22.3", .rendered = "4.22.3"};
  rollout.set(0, {{"mcd-agent-version", "0.9.0 5.1"}});
  rollout.set(2, {{"mcd-agent-version", "0.3.0 4.22"}});
  rollout.node(2).pods = {"machine-config-daemon"};
  const auto upgrade = pool::judge_upgrade(cluster, "");
  CHECK(upgrade.obstacles.empty());
  REQUIRE(upgrade.fleets.size() == 3);
  CHECK(upgrade.fleets[0].version == "0.9.0");
  CHECK(upgrade.fleets[1].daemon + upgrade.fleets[1].version == "mcd-agent");
  CHECK(upgrade.fleets[2].daemon == "machine-config-daemon");

  CHECK(obstacles_in(pool::judge_upgrade(cluster, "5.1.7")) == Names{"unknown-release n1"});
  cluster.release.desired = "5.10.0";
  CHECK(obstacles_in(pool::judge_upgrade(cluster, "")) == Names{"unknown-release n0", "unknown-release n1"});
}

TEST_CASE("with the overlay the operator's pod is the agent, and beside another daemon the agent does nothing") {
  Rollout rollout(1);
  rollout.set(0, {{"mcd-agent-version", "0.3.0 4.22"}});
  rollout.node(0).pods = {"machine-config-daemon", "mcd-agent"};
  CHECK(obstacles_in(pool::judge_upgrade(rollout.cluster, "4.22.1")) == Names{"two-daemons n0"});
  rollout.node(0).pods = {"machine-config-daemon"};
  rollout.cluster.release.overrides = {"machine-config-operator-images", "console"};
  const auto upgrade = pool::judge_upgrade(rollout.cluster, "4.22.1");
  CHECK(obstacles_in(upgrade) == Names{"overlay ", "override "});
  CHECK(upgrade.fleets.at(0).version == "0.3.0");
}

TEST_CASE("each step of an update is progress until it has lasted too long") {
  const auto [cause, minutes, annotations] = GENERATE(table<pool::Cause, int, Annotations>({
      {pool::Cause::starting, 10, Annotations{{"state", "Done"}}},
      {pool::Cause::draining, 15, Annotations{{"state", "Working"}, {"desiredDrain", "drain-new"}}},
      {pool::Cause::applying, 60,
       Annotations{{"state", "Working"}, {"desiredDrain", "drain-new"}, {"lastAppliedDrain", "drain-new"}}},
      {pool::Cause::rebooting, 30, Annotations{{"state", "Working"}, {"post-config-action", "Rebooting"}}},
      {pool::Cause::uncordoning, 10, Annotations{{"state", "Working"}, {"desiredDrain", "uncordon-new"}}},
  }));
  for (const int age : {minutes, minutes + 1}) {
    Rollout rollout;
    rollout.set(0, {{"desiredConfig", "new"}}, age);
    rollout.set(0, annotations, age);
    CHECK(rollout.cause() == cause);
    CHECK(rollout.first().standing.since == ago(age));
    CHECK(rollout.state() == (age > minutes ? State::stuck : State::progressing));
    CHECK(rollout.next().empty() == (age == minutes));

    rollout.node(0).writes.clear();
    CHECK_FALSE(rollout.first().standing.since);
    CHECK(rollout.state() == State::progressing);
  }
}

TEST_CASE("the summary of a drain names its config") {
  Rollout rollout;
  const Annotations draining{{"desiredConfig", "new"}, {"state", "Working"}, {"desiredDrain", "drain-new"}};
  rollout.set(0, draining);
  CHECK(pool::advice_for(rollout.first(), "worker").summary == "draining for new");
  rollout.set(0, draining, 16);
  CHECK(pool::advice_for(rollout.first(), "worker").summary == "the drain does not finish for new");
}

TEST_CASE("a long drain is not held against the step after it") {
  Rollout rollout;
  rollout.set(0, {{"desiredConfig", "new"}, {"state", "Working"}, {"desiredDrain", "drain-new"}}, 70);
  rollout.set(0, {{"lastAppliedDrain", "drain-new"}}, 2, "machine-config-controller");
  CHECK(rollout.state() == State::progressing);
}

TEST_CASE("a drain dates from its own cordon, and gives the controller's error") {
  Rollout rollout;
  rollout.set(0, {{"desiredConfig", "new"}, {"state", "Working"}, {"desiredDrain", "drain-new"}});
  rollout.node(0).view.unschedulable = true;
  auto& steps = rollout.node(0).steps.by_type;
  steps = {{"Cordoned", {"True", "", ago(40)}}, {"Drained", {"Unknown", "cannot evict db-0", ago(1)}}};
  CHECK(rollout.state() == State::stuck);
  CHECK(rollout.first().standing.reason == "cannot evict db-0");
  steps["Uncordoned"] = {"True", "", ago(30)};
  CHECK(rollout.state() == State::progressing);
  rollout.set(0, {{"state", "Degraded"}});
  CHECK(rollout.cause() == pool::Cause::draining);
  CHECK(rollout.state() == State::stuck);
}

TEST_CASE("a node that is not ready holds the pool up only after longer than a reboot") {
  const auto [type, status] = GENERATE(table<std::string, std::string>(
      {{"Ready", "False"}, {"Ready", "Unknown"}, {"DiskPressure", "True"}, {"NetworkUnavailable", "True"}}));
  Rollout rollout;
  rollout.node(0).conditions.by_type[type] = {status, "", ago(5)};
  CHECK(rollout.state() == State::progressing);
  rollout.node(0).conditions.by_type[type].since = ago(31);
  CHECK(rollout.state() == State::stuck);
  CHECK(rollout.cause() == pool::Cause::not_ready);
  CHECK(rollout.first().standing.reason == type + " is " + status);
}

TEST_CASE("a node that needs a person takes a place of maxUnavailable, and in the end holds the pool up") {
  const pool::Cause cause =
      GENERATE(pool::Cause::cordoned, pool::Cause::degraded, pool::Cause::update_failed, pool::Cause::unreconcilable);
  Rollout rollout;
  if (cause == pool::Cause::cordoned) rollout.node(0).view.unschedulable = true;
  if (cause == pool::Cause::degraded)
    rollout.set(0, {{"currentConfig", "new"}, {"desiredConfig", "new"}, {"state", "Degraded"}});
  if (cause == pool::Cause::update_failed) rollout.fail(0);
  if (cause == pool::Cause::unreconcilable) rollout.set(0, {{"desiredConfig", "new"}, {"state", "Unreconcilable"}});
  CHECK(rollout.state() == State::stuck);
  CHECK(rollout.cause() == cause);
  CHECK(rollout.first().nodes == Names{"n0"});

  rollout.pool().max_unavailable = "2";
  CHECK(rollout.state() == State::progressing);
  CHECK(rollout.first().standing.is_stuck);
  rollout.finish(1);
  rollout.finish(2);
  CHECK(rollout.state() == State::stuck);
}

TEST_CASE("another node's reboot neither hides a hold-up nor is one") {
  Rollout rollout(2);
  rollout.fail(0);
  rollout.node(1).conditions.by_type["Ready"] = {"Unknown", "", ago(2)};
  CHECK(rollout.state() == State::stuck);
  rollout.pool().max_unavailable = "2";
  CHECK(rollout.state() == State::progressing);
}

TEST_CASE("a cordoned node that fails the target takes two places") {
  Rollout rollout;
  rollout.pool().max_unavailable = "2";
  rollout.fail(0);
  rollout.node(0).view.unschedulable = true;
  CHECK(rollout.state() == State::stuck);
}

TEST_CASE("a node that failed an earlier target takes the correction unless it is cordoned") {
  Rollout rollout;
  rollout.fail(0);
  rollout.pool().view.target = GENERATE("old", "newer");
  CHECK(rollout.cause() == pool::Cause::failed_earlier);
  CHECK(rollout.state() == State::progressing);
  rollout.node(0).view.unschedulable = true;
  CHECK(rollout.state() == State::stuck);
}

TEST_CASE("maxUnavailable is read as the controller reads it") {
  const auto limit = [](const std::string& value, bool is_text) {
    Rollout rollout(7);
    rollout.pool().max_unavailable = value;
    rollout.pool().max_unavailable_is_text = is_text;
    const auto verdict = rollout.verdict();
    CHECK((verdict.state == State::stuck) == !verdict.max_unavailable);
    return verdict.max_unavailable.value_or(-1);
  };
  CHECK(limit("3", false) == 3);
  CHECK(limit("0", false) == 1);
  CHECK(limit("50%", true) == 3);
  CHECK(limit("10%", true) == 1);
  CHECK(limit("-1", false) == -1);
  for (const char* invalid : {"3", "%", "1.5%", "half", ""}) CHECK(limit(invalid, true) == -1);
}

TEST_CASE("a pool is paused, and not stuck, while a node has yet to be given the target") {
  Rollout rollout(1);
  rollout.pool().view.paused = true;
  CHECK(rollout.state() == State::paused);
  CHECK_THAT(rollout.next(), Contains(R"(oc patch mcp worker --type merge -p '{"spec":{"paused":false}}')"));
  rollout.set(0, {{"desiredConfig", "new"}, {"state", "Working"}});
  CHECK(rollout.state() == State::progressing);
  rollout.set(0, {{"currentConfig", "new"}, {"state", "Done"}});
  CHECK(rollout.state() == State::done);
}

TEST_CASE("a pool's own faults hold it up though its nodes are done") {
  Rollout rollout(1);
  rollout.finish(0);
  pool::Cause cause = pool::Cause::render_failed;
  SECTION("rendering") { rollout.pool().conditions.by_type["RenderDegraded"] = {"True", "bad mode", ago(3)}; }
  SECTION("building") {
    rollout.pool().conditions.by_type["ImageBuildDegraded"] = {"True", "bad step", ago(3)};
    cause = pool::Cause::build_failed;
  }
  SECTION("another pool's selector") {
    rollout.cluster.pools.push_back({.view = {.name = "edge", .node_selector = {{"a", "Equals"}}}});
    cause = pool::Cause::invalid_selector;
  }
  CHECK(rollout.state() == State::stuck);
  CHECK(rollout.cause() == cause);
  CHECK(rollout.first().nodes.empty());
}

TEST_CASE("a controller that picks no node for long is the hold-up") {
  Rollout rollout;
  rollout.pool().last_change = ago(11);
  CHECK(rollout.cause() == pool::Cause::controller_idle);
  CHECK(rollout.state() == State::stuck);
  rollout.node(2).last_change = ago(1);
  CHECK(rollout.state() == State::progressing);
}

TEST_CASE("a layered pool wants its image too") {
  Rollout rollout(1);
  rollout.pool().last_change = ago(100);
  rollout.finish(0);
  rollout.set(0, {{"currentImage", "one"}, {"desiredImage", "one"}});
  rollout.cluster.images = Images{{"worker", "one"}};
  CHECK(rollout.state() == State::done);
  rollout.cluster.images = Images{{"worker", "two"}};
  CHECK(rollout.state() == State::progressing);
  rollout.cluster.images.reset();
  CHECK(rollout.state() == State::done);
  rollout.set(0, {{"desiredImage", "two"}, {"state", "Degraded"}}, 0, "machine-config-daemon");
  CHECK(rollout.cause() == pool::Cause::update_failed);
  CHECK_THAT(rollout.next(), Contains("desiredImage=one"));
}

TEST_CASE("the arbiter waits for the masters, and is stuck with them") {
  Rollout rollout(2);
  rollout.cluster.pools = {pool_named("master"), pool_named("arbiter")};
  for (const int index : {0, 1}) {
    rollout.node(index).view.labels = {{index == 0 ? "master" : "arbiter", ""}};
    rollout.set(index, {{"controlPlaneTopology", "HighlyAvailableArbiter"}});
  }
  CHECK(rollout.cause() == pool::Cause::waiting);
  CHECK(rollout.verdict(1).groups.at(0).standing.cause == pool::Cause::other_pool);
  CHECK(rollout.verdict(1).state == State::progressing);
  rollout.node(0).view.unschedulable = true;
  CHECK(rollout.verdict(1).state == State::stuck);
}

TEST_CASE("a node in two custom pools is named, and counts in none") {
  Rollout rollout(1);
  rollout.cluster.pools = {pool_named("worker"), pool_named("a"), pool_named("b")};
  rollout.node(0).view.labels = {{"a", ""}, {"b", ""}};
  CHECK(rollout.verdict(0).ambiguous.empty());
  CHECK(rollout.verdict(1).ambiguous == Names{"n0"});
  CHECK(rollout.verdict(1).nodes.empty());
}

TEST_CASE("reasons that differ only in the node's own name are one group") {
  Rollout rollout(12);
  for (const int index : {1, 10}) rollout.fail(index, "cannot write /etc/n" + std::to_string(index) + ".conf of n100");
  for (const int index : {2, 3}) rollout.fail(index, "n2 is the registry, and is down");
  rollout.set(10, {{"state", "Degraded"}}, 50);
  const auto groups = rollout.verdict().groups;
  REQUIRE(groups.size() == 3);
  CHECK(groups[0].nodes == Names{"n1", "n10"});
  CHECK(groups[0].standing.reason == "cannot write /etc/NODE.conf of n100");
  CHECK(groups[0].standing.since == ago(50));
  CHECK(groups[1].nodes == Names{"n2", "n3"});
  CHECK(groups[1].standing.reason == "n2 is the registry, and is down");
  CHECK(groups[2].standing.cause == pool::Cause::waiting);
}

TEST_CASE("nodes with the same drift are one group, whoever made it and when") {
  Rollout rollout;
  for (const int index : {0, 1}) rollout.fail(index, "mismatch [changed at " + std::to_string(index) + " by a]. Next");
  const auto group = rollout.verdict().groups.at(0);
  CHECK(group.nodes == Names{"n0", "n1"});
  CHECK(group.standing.reason == "mismatch. Next");
}

TEST_CASE("the next step is that of the daemon that last reported") {
  const auto request = Contains("oc annotate node n0 machineconfiguration.openshift.io/mcd-agent-request=repair");
  const auto login = Contains("oc debug node/n0 -- chroot /host touch /run/machine-config-daemon-force");
  Rollout rollout;
  rollout.set(0, {{"state", "Degraded"}}, 5);
  CHECK_THAT(rollout.next(), request && !login);
  rollout.set(0, {{"reason", "drift"}}, 4, "machine-config-daemon");
  CHECK_THAT(rollout.next(), login && !request);
  rollout.node(0).writes.clear();
  CHECK_THAT(rollout.next(), login && request);

  rollout.node(0).view.annotations["desiredConfig"] = "new";
  rollout.node(0).view.unschedulable = true;
  const auto by_hand = Contains("--overwrite machineconfiguration.openshift.io/desiredConfig=old");
  CHECK_THAT(rollout.next(), by_hand);
  rollout.node(0).view.annotations["mcd-agent-update"] = "0 new";
  CHECK_THAT(rollout.next(), Contains("mcd-agent-request=retry") && !by_hand);
}

TEST_CASE("the cluster's text is safe to print and to paste") {
  Rollout rollout;
  rollout.fail(0, "\x1b[2Jcannot pull https://me:hunter2hunter2@registry.example/os\n" + std::string(9000, '!'));
  rollout.set(0, {{"currentConfig", "x; reboot"}, {"state", "Degraded"}}, 0, "machine-config-daemon");
  rollout.node(0).view.unschedulable = true;
  const auto reason = rollout.first().standing.reason;
  CHECK_THAT(reason, Contains("\\x1b[2J") && !Contains("hunter2") && !Contains("\n"));
  CHECK(reason.size() <= 2000);
  CHECK_THAT(rollout.next(), Contains("desiredConfig='x; reboot'"));
}

}  // namespace
}  // namespace mcd::diagnosis
