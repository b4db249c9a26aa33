#include "daemon/lifecycle/decision.hpp"
#include "tests/support/catch.hpp"

namespace mcd::lifecycle {
namespace {

using namespace decision;
using Type = rendering::Action::Type;

// A running machine that is at rest.
struct Run {
  Errand errand = Errand::apply({});
  Progress progress;
  Memory memory;
  DiskFacts disk{.runtime = Boot{"boot"}};
  Other other = Other::nobody;

  Decision next() const {
    return decide(CommandFacts{errand, progress, memory, [this]() -> const DiskFacts& { return disk; },
                               [this] { return other; }});
  }
  void reach(Stage stage) { progress.stage = std::ranges::find(errand.stages, stage) - errand.stages.begin(); }
  void plan(std::vector<rendering::Action> actions) {
    progress.recovered = Leave::nothing;
    progress.planned = {Planned::Effect::new_config, {"b"}, "digest"};
    memory.prepared = {{.target = {"b"}}, std::move(actions)};
  }
  void await_daemons_reboot() {
    disk.phase = Phase::awaiting_reboot;
    disk.pending = {.runtime = disk.runtime,
                    .actions = {{Type::reboot}},
                    .committed_by = Initiator::daemon,
                    .rebooted_by = Initiator::daemon};
  }
};

TEST_CASE_METHOD(Run, "a command recovers, plans, downloads, asks the hooks, and recovers again before it commits") {
  CHECK(is<Recover>(next()));
  progress.recovered = Leave::nothing;
  CHECK(is<Prepare>(next()));
  plan({{Type::reboot}});
  memory.prepared->needs_download = progress.planned.has_reboot_hooks = true;
  CHECK(is<Download>(next()));
  memory.downloaded = memory.prepared->request;
  CHECK(is<Apply>(next()));
  errand.permission.may_reboot = true;
  CHECK(std::get<RunHook>(next()).hook == Hook::before_reboot);
  progress.recovered.reset();
  memory.passed_hooks = {Hook::before_reboot};
  CHECK(is<Recover>(next()));
}

TEST_CASE_METHOD(Run, "a config that failed its trial is refused, unless it has changed or is retried") {
  plan({});
  disk.rejected = {.target = {"b"}, .cause = Rejection::Cause::health, .digest = "digest"};
  CHECK_THAT(std::get<Blocked>(next()).reason, Catch::Contains("--retry"));
  SECTION("changed") { progress.planned.digest = "another"; }
  SECTION("retried") { errand.permission.rejected = Permission::Rejected::retry; }
  CHECK(is<Apply>(next()));
}

TEST_CASE_METHOD(Run, "an OS that was given up is tried again, but not by the command that found that out") {
  plan({});
  memory.prepared->needs_download = true;
  disk.rejected = {.target = {"b"}};
  CHECK(is<Download>(next()));
  progress.has_seen_failure = true;
  CHECK(is<Blocked>(next()));
}

TEST_CASE_METHOD(Run, "an update awaits only the trial of its own restart, and fails with it") {
  plan({});
  reach(Stage::trial);
  disk.phase = Phase::on_trial;
  disk.trial.emplace();
  CHECK(is<EndStage>(next()));
  progress.update = Progress::Update::on_trial;
  CHECK(is<Judge>(next()));
  other = Other::upstream;
  CHECK(is<DropTrial>(next()));
  disk = {{.rejected = Rejection{{"b"}, "it failed"}}};
  CHECK(std::get<Blocked>(next()).reason == "it failed");
}

TEST_CASE_METHOD(Run, "only a running machine is rebooted, when that is allowed, and once") {
  reach(Stage::reboot);
  progress.is_reboot_pending = true;
  CHECK(is<EndStage>(next()));
  errand.permission.may_reboot = true;
  CHECK(is<Reboot>(next()));
  SECTION("offline") { disk.runtime = Offline(); }
  SECTION("asked already") { memory.has_asked_for_reboot = true; }
  CHECK(is<EndStage>(next()));
}

TEST_CASE_METHOD(Run,
                 "the host's judge never makes a reboot that the daemon has taken over, which may lack its drain") {
  errand = Errand::judge();
  reach(Stage::trial);
  await_daemons_reboot();
  disk.trial = Trial{.boot = {"earlier"}};
  CHECK(is<Reboot>(next()));
  disk.pending->committed_by = Initiator::command;
  CHECK(is<EndStage>(next()));
}

TEST_CASE_METHOD(Run, "the host's judge leaves the daemon its first reboot, and its turn at a second") {
  errand = Errand::judge();
  reach(Stage::trial);
  await_daemons_reboot();
  disk.trial = Trial{.boot = {"boot"}};
  CHECK(is<EndStage>(next()));
  disk.trial->boot = {"earlier"};
  other = Other::daemon;
  CHECK(is<Wait>(next()));
  SECTION("until its time is up") { other = Other::nobody; }
  SECTION("but the way back waits for nobody") { disk.trial->stage = Trial::GoneBack(); }
  CHECK(is<Reboot>(next()));
}

}  // namespace
}  // namespace mcd::lifecycle
