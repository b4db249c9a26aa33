#include "daemon/lifecycle/decision.hpp"

#include "tests/support/catch.hpp"

namespace mcd::lifecycle {
namespace {

using namespace decision;
using Type = rendering::Action::Type;
using Kind = UpdateRequest::Kind;

// Done at "a", and validated.
struct Node {
  std::optional<ClusterFacts> cluster = ClusterFacts{.current = {"a"}, .desired = {"a"}, .state = NodeState::done};
  DiskFacts disk{.runtime = Boot{"boot"}, .held = Held{{"a"}}};
  Memory memory{.validation = Validation(), .has_prepared_host = true};

  Decision next() const { return decide(DaemonFacts{cluster, disk, memory}); }
  template <typename Step>
  bool does() const {
    return is<Step>(next());
  }

  void prepare(const std::string& config, bool needs_drain) {
    cluster->desired = {config};
    memory.prepared = Prepared{.request = {Kind::ordinary, {config}}};
    if (needs_drain) memory.prepared->actions = {{Type::drain}};
    memory.pool = PoolFacts{config};
  }

  void be_working(DrainState drain) {
    cluster->state = NodeState::working;
    cluster->update = ScheduledUpdate{cluster->desired};
    cluster->drain = drain;
    cluster->drain_config = cluster->desired.config;
  }
};

TEST_CASE_METHOD(Node, "an update goes step by step") {
  CHECK(does<Complete>());
  cluster->desired = {"b"};
  CHECK(does<Prepare>());
  prepare("b", true);
  memory.prepared->needs_download = true;
  CHECK(std::get<Announce>(next()).is_scheduled);
  be_working(DrainState::none);
  CHECK(does<Download>());
  memory.downloaded = memory.prepared->request;
  CHECK(std::get<RunHook>(next()).hook == Hook::before_drain);
  memory.passed_hooks = {Hook::before_drain};
  CHECK(does<Drain>());
  cluster->drain = DrainState::requested;
  CHECK(std::get<Wait>(next()).what == Wait::For::drain);
  cluster->drain = DrainState::drained;
  memory.pool = PoolFacts{.error = "500", .is_worth_another_try = true};
  CHECK(does<Wait>());
  memory.pool->is_worth_another_try = false;
  memory.prepared->actions.push_back({Type::reboot});
  CHECK(std::get<RunHook>(next()).hook == Hook::before_reboot);
  memory.passed_hooks.insert(Hook::before_reboot);
  CHECK(does<Apply>());

  disk.held = Held{{"b"}};
  disk.phase = Phase::awaiting_reboot;
  disk.pending =
      PendingUpdate{.actions = {{Type::reboot}}, .committed_by = Initiator::daemon, .rebooted_by = Initiator::daemon};
  CHECK(does<Reboot>());
  disk = {{.trial = Trial()}, Phase::on_trial, Boot{"next"}, std::nullopt, Held{{"b"}}};
  CHECK(does<Judge>());
  disk.phase = Phase::idle;
  disk.trial.reset();
  cluster->kubelet_boot_id = "boot";
  CHECK(std::get<Wait>(next()).what == Wait::For::kubelet);
  cluster->kubelet_boot_id = "next";
  CHECK(std::get<Uncordon>(next()).cause == Uncordon::Cause::completion);
  cluster->drain = DrainState::none;
  disk.is_after_update_due = true;
  CHECK(std::get<RunHook>(next()).hook == Hook::after_update);
  disk.is_after_update_due = false;
  CHECK(does<Complete>());
}

TEST_CASE_METHOD(Node, "a hold keeps a drain from beginning, and a single node from its update") {
  prepare("b", true);
  be_working(DrainState::none);
  memory.passed_hooks = {Hook::before_drain};
  cluster->hold = "";
  cluster->is_single_node = GENERATE(false, true);
  CHECK(does<Hold>());
  memory.pool = PoolFacts{"a"};
  CHECK(does<Withdraw>());
}

TEST_CASE_METHOD(Node, "a reboot that a local command left pending waits for the hold and both hooks") {
  be_working(DrainState::none);
  disk.phase = Phase::awaiting_reboot;
  disk.pending = PendingUpdate{.actions = {{Type::reboot}}, .rebooted_by = Initiator::daemon};
  CHECK(does<ReadPool>());
  memory.pool = PoolFacts{"a", true};
  CHECK(std::get<Hold>(next()).by == Hold::By::pause);
  memory.pool->is_paused = false;
  cluster->hold = "";
  CHECK(does<Hold>());
  cluster->hold.reset();
  CHECK(std::get<RunHook>(next()).hook == Hook::before_drain);
  cluster->drain = DrainState::drained;
  CHECK(std::get<RunHook>(next()).hook == Hook::before_reboot);

  SECTION("but the way back from a failed trial waits for nothing") {
    cluster.reset();
    disk.trial = Trial{.stage = Trial::GoneBack()};
    CHECK(does<Reboot>());
  }
}

TEST_CASE_METHOD(Node, "whatever would disrupt the node waits for its pool and its window") {
  prepare("b", false);
  be_working(DrainState::none);
  SECTION("a drain") { memory.prepared->actions = {{Type::drain}}; }
  SECTION("a restart") { memory.prepared->actions = {{Type::restart, "crio.service"}}; }
  SECTION("a command's reboot, which the update would inherit") {
    disk.phase = Phase::awaiting_reboot;
    disk.pending = PendingUpdate{.actions = {{Type::reboot}}, .rebooted_by = Initiator::daemon};
  }
  memory.pool->is_paused = true;
  CHECK(std::get<Hold>(next()).by == Hold::By::pause);
  memory.pool = PoolFacts{.error = "too many requests", .is_worth_another_try = true};
  CHECK(does<Wait>());
  memory.pool = PoolFacts{"b"};
  memory.closed = Closed();
  CHECK(std::get<Hold>(next()).by == Hold::By::window);
}

TEST_CASE_METHOD(Node, "the disk is tended with no control plane, but an OS is not staged") {
  cluster.reset();
  memory.validation->is_repairable = true;
  CHECK(does<Repair>());
  disk.phase = Phase::interrupted;
  disk.pending = PendingUpdate{.os = PendingOs()};
  CHECK(std::get<Recover>(next()).leave == Leave::os);
  disk.phase = Phase::os_to_stage;
  CHECK(does<Wait>());
}

TEST_CASE_METHOD(Node, "a failure after the drain is reported, and then the node is uncordoned") {
  prepare("b", true);
  be_working(DrainState::drained);
  memory.failure = Failure{.blocked = {"it failed"}};
  CHECK(std::get<Blocked>(next()).reason == "it failed");
  cluster->state = NodeState::degraded;
  CHECK(std::get<Uncordon>(next()).cause == Uncordon::Cause::failure);

  SECTION("but not before a reboot that makes it whole") {
    disk.phase = Phase::awaiting_reboot;
    disk.pending =
        PendingUpdate{.actions = {{Type::reboot}}, .committed_by = Initiator::daemon, .rebooted_by = Initiator::daemon};
    CHECK(does<Reboot>());
    memory.failure->of = Failure::Of::reboot;
    CHECK(does<Blocked>());
  }
}

TEST_CASE_METHOD(Node, "a retry drains only while the pool is known to want it") {
  prepare("b", true);
  cluster->state = NodeState::degraded;
  cluster->update = ScheduledUpdate{{"b"}, max_failed_drains - 1};
  memory.is_retry = true;
  memory.passed_hooks = {Hook::before_drain};
  CHECK(does<Drain>());
  memory.pool.reset();
  CHECK(does<ReadPool>());
  memory.pool = PoolFacts{"c"};
  CHECK(does<Withdraw>());
  memory.pool = PoolFacts{"c", true};
  CHECK(does<Blocked>());
  memory.pool = PoolFacts{.error = "forbidden"};
  CHECK_THAT(std::get<Blocked>(next()).next, Catch::Contains("forbidden"));
  memory.pool = PoolFacts{"b"};
  ++cluster->update->failed_drains;
  CHECK_THAT(std::get<Blocked>(next()).next, Catch::Contains("not tried again"));
}

TEST_CASE_METHOD(Node, "a paused pool withdraws an update only for the config that the node holds") {
  prepare("b", true);
  be_working(DrainState::requested);
  memory.pool = PoolFacts{"c", true};
  CHECK(does<Wait>());
  memory.pool = PoolFacts{"a", true};
  CHECK_FALSE(std::get<Withdraw>(next()).is_complete);
}

TEST_CASE_METHOD(Node, "a node that holds another config than both annotations name never drains") {
  disk.held = Held{{"other"}};
  prepare("a", true);
  CHECK(does<Blocked>());
  disk.held->chosen_by = Initiator::daemon;
  CHECK(std::get<Withdraw>(next()).is_complete);
  memory.prepared->actions.clear();
  CHECK_FALSE(std::get<Announce>(next()).is_scheduled);
  memory.pool = PoolFacts{"other"};
  CHECK(std::get<Withdraw>(next()).is_complete);
}

TEST_CASE_METHOD(Node, "drift is tolerated when the next config of an unpaused pool makes it moot") {
  memory.validation->drift = Blocked{"drift"};
  memory.pool = PoolFacts{"a"};
  CHECK(does<Blocked>());
  memory.pool = PoolFacts{"b"};
  memory.prepared = Prepared{std::get<Prepare>(next()).request};
  CHECK(does<Complete>());
  memory.pool->is_paused = true;
  CHECK(does<Blocked>());
  memory.pool->is_paused = false;
  memory.prepared->drift = Blocked{"still drift"};
  CHECK(std::get<Blocked>(next()).reason == "drift");
}

TEST_CASE_METHOD(Node, "nothing follows from a request until it is removed") {
  cluster->request = "force";
  CHECK(does<Serve>());
  memory.served = "force";
  disk.is_forced = true;
  CHECK(does<Acknowledge>());
  cluster->request.clear();
  CHECK(std::get<Prepare>(next()).request.kind == Kind::forced);
}

}  // namespace
}  // namespace mcd::lifecycle
