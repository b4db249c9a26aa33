#include "daemon/lifecycle/phases.hpp"

#include "daemon/lifecycle/trial.hpp"
#include "tests/support/catch.hpp"

namespace mcd::lifecycle {
namespace {

using rendering::Action;

const Action drain{Action::Type::drain};
const Action reboot{Action::Type::reboot};
const Action restart{Action::Type::restart, "app.service"};
const Boot first{"first"};
const Boot second{"second"};
const Boot now{"now"};

PendingUpdate staged_update() {
  return {.target = {"b"},
          .runtime = first,
          .actions = {drain, reboot},
          .rebooted_by = Initiator::daemon,
          .os = PendingOs{
              .transition = {.to = {.image = "new"}}, .stage = PendingOs::Staged(), .attempts = 1, .origin = "old.0"}};
}

plan::Plan plan_to(const std::string& name, std::vector<Action> actions) {
  const auto named = [](const std::string& each) {
    return plan::Target{std::make_shared<const rendering::MachineConfig>(rendering::MachineConfig{.name = each})};
  };
  return {.target = named(name), .previous = named("a"), .actions = std::move(actions)};
}

Step after_booting(const PendingUpdate& update, const BootedOs& os) {
  return next_step({.pending = update}, {second, os});
}

TEST_CASE("a recovery leaves only what its caller cannot wait for") {
  const auto leaves = [](const PendingUpdate& update, const Boot& boot, Leave leave,
                         const std::optional<std::string>& mismatch) {
    return leaves_pending({.pending = update}, boot, leave, [&] {
      return BootFacts{boot, BootedOs{mismatch, "old.0"}};
    });
  };
  CHECK_FALSE(leaves(staged_update(), second, Leave::nothing, "another image"));
  CHECK(leaves(staged_update(), second, Leave::staging, "another image"));
  CHECK_FALSE(leaves(staged_update(), second, Leave::staging, {}));
  CHECK(leaves(staged_update(), second, Leave::os, {}));
  const PendingUpdate restarts{.runtime = first, .actions = {restart}};
  CHECK(leaves(restarts, first, Leave::os_and_services, {}));
  CHECK_FALSE(leaves(restarts, first, Leave::os, {}));
  CHECK_FALSE(leaves(restarts, second, Leave::os_and_services, {}));
}

TEST_CASE("files may be lost only in a new deployment whose staging was cut short") {
  auto update = staged_update();
  const auto may_have_lost = [&](const Boot& boot, const BootedFiles& booted) {
    return may_have_lost_files({.pending = update}, boot, [&] { return booted; });
  };
  CHECK_FALSE(may_have_lost(second, {"new.0"}));
  update.os->stage = PendingOs::ToStage();
  CHECK(may_have_lost(second, {"new.0"}));
  CHECK_FALSE(may_have_lost(first, {"new.0"}));
  CHECK_FALSE(may_have_lost(second, {"old.0"}));
  CHECK_FALSE(may_have_lost(second, {"new.0", true}));
}

TEST_CASE("the records name one phase") {
  auto update = staged_update();
  CHECK(phase_of({}, first) == Phase::idle);
  CHECK(phase_of({.journal = JournalPhase::committed}, first) == Phase::cleaning_up);
  CHECK(phase_of({.pending = update}, first) == Phase::awaiting_reboot);
  CHECK(phase_of({.pending = update}, Offline()) == Phase::awaiting_boot);
  CHECK(phase_of({.pending = update}, second) == Phase::rebooted);
  CHECK(phase_of({.pending = update, .revert = Revert()}, second) == Phase::reverting);
  CHECK(phase_of({JournalPhase::undo, update, Revert()}, first) == Phase::interrupted);
  update.actions.push_back(restart);
  CHECK(phase_of({.pending = update}, first) == Phase::actions_due);
  update.os->stage = PendingOs::ToStage();
  CHECK(phase_of({.pending = update}, first) == Phase::os_to_stage);
  update.os->stage = PendingOs::GivenUp{"it failed"};
  CHECK(phase_of({.pending = update}, second) == Phase::abandoning_os);
}

std::optional<Trial> trial_of(plan::Plan plan, const State& state = {}, const UnitStates& units = {}) {
  plan.trial.emplace();
  auto records = after_commit(state, plan, first, "");
  if (needs_trial(records, state, plan))
    begin_trial(records, state, plan, first, {}, [&](const auto&) { return units; });
  return records.trial;
}

TEST_CASE("a trial needs a reload, a restart, a reboot or a new check, and another config to go back to") {
  CHECK(trial_of(plan_to("b", {restart})));
  CHECK(trial_of(plan_to("b", {drain, reboot})));
  CHECK(trial_of(plan_to("b", {{Action::Type::reload, "app.service"}})));
  auto quiet = plan_to("b", {});
  CHECK_FALSE(trial_of(quiet));
  quiet.changes = {{.entry = {"/etc/mcd-agent/health.d/new"}}};
  CHECK(trial_of(quiet));
  CHECK_FALSE(trial_of(plan_to("a", {drain, reboot})));
}

TEST_CASE("only the units that were working before an update must work after it") {
  using Activity = systemd::UnitState::Activity;
  const auto trial = trial_of(plan_to("b", {restart}), {},
                              {{"up", {Activity::running}},
                               {"done", {Activity::ended}},
                               {"flapping", {.activity = Activity::running, .restarts = 1}},
                               {"down", {Activity::failed}},
                               {"app.service", {.activity = Activity::ended, .result = "exit-code"}},
                               {"new", {}}})
                         .value();
  CHECK(trial.working_units == std::set<std::string>{"done", "up"});
  CHECK(trial.other_units == std::set<std::string>{"app.service"});
}

TEST_CASE("a failed trial of a new deployment boots the old one before the files go back") {
  Trial trial{.stage = Trial::Failed(), .boot = now, .origin = "old.0"};
  const auto on = [&](const char* deployment) {
    return next_step({.trial = trial}, {.runtime = now, .trial = {.deployment = deployment}});
  };
  CHECK(is<step::GoBackOs>(on("new.0")));
  CHECK(is<step::GoBackFiles>(on("old.0")));
  trial.stage = Trial::Failed{.attempts = 3};
  CHECK(is<step::KeepFailedUpdate>(on("new.0")));
}

step::RecordTrial after_boots(int boots, TrialSetup setup, Initiator by = Initiator::command) {
  const Trial trial{.by = by, .boot = first, .boots = boots - 1, .origin = "old.0"};
  return std::get<step::RecordTrial>(
      next_step({.trial = trial}, {.runtime = now, .trial = {.deployment = "new.0", .setup = setup}}));
}

TEST_CASE("a trial's boots are counted, and beside greenboot too") {
  const auto [has_greenboot, most] = GENERATE(table<bool, int>({{false, 3}, {true, 10}}));
  CHECK(is<Trial::Testing>(after_boots(most, {has_greenboot}).trial.value().stage));
  CHECK(after_boots(most, {has_greenboot}).trial.value().boots == most);
  CHECK(is<Trial::Failed>(after_boots(most + 1, {has_greenboot}).trial.value().stage));
}

TEST_CASE("a boot in which nobody can judge does not count") {
  const TrialSetup setup{.judge = TrialSetup::Judge::cannot_start};
  CHECK(after_boots(1, setup).trial.value().boots == 1);
  CHECK(is<Trial::Testing>(after_boots(4, setup).trial.value().stage));
  CHECK(is<Trial::Failed>(after_boots(4, setup, Initiator::daemon).trial.value().stage));
}

TEST_CASE("an update gets a second try only if the old config was as sick, and never a third") {
  using SecondTry = Rejection::SecondTry;
  const Trial old{.stage = Trial::GoneBack(), .by = Initiator::daemon};
  CHECK_FALSE(after_old_verdict({}, old, {}));
  CHECK(after_old_verdict({}, old, {.has_recovered = true}).value().second_try == SecondTry::due);
  CHECK(after_old_verdict({}, old, {.is_healthy = false}).value().second_try == SecondTry::on_recovery);
  CHECK(after_old_verdict({}, {}, {.is_healthy = false}).value().second_try == SecondTry::not_earned);

  const auto plan = plan_to("b", {restart});
  auto again = trial_of(plan, {.rejected = Rejection{.target = {"b"}, .second_try = SecondTry::due}}).value();
  again.stage = Trial::Failed();
  const auto spent = rejection_of(again, "");
  CHECK_FALSE(after_old_verdict(spent, old, {.has_recovered = true}));
  CHECK_FALSE(after_old_verdict(spent, old, {.is_healthy = false}).value().old_trial);
}

TEST_CASE("too many boots only warn when the settings only report") {
  const auto step = after_boots(4, {.only_reports = true});
  CHECK_FALSE(step.trial);
  CHECK(step.warning.ends_with("the node rebooted 3 times and was never healthy"));
}

TEST_CASE("a trial that nobody would judge ends at the boot") {
  CHECK_FALSE(after_boots(1, {.judge = TrialSetup::Judge::masked}).trial);
  CHECK(after_boots(1, {.judge = TrialSetup::Judge::masked}, Initiator::daemon).trial);
}

TEST_CASE("a daemon that knew no boot ID has not seen a reboot") {
  PendingUpdate update{.runtime = Unreachable(), .actions = {drain, reboot}, .rebooted_by = Initiator::daemon};
  CHECK(phase_of({.pending = update}, first) == Phase::actions_due);
  CHECK(phase_of({.pending = after_actions(update, first)}, first) == Phase::awaiting_reboot);
  update.runtime = Offline();  // As an image build leaves it.
  CHECK(phase_of({.pending = update}, first) == Phase::rebooted);
}

TEST_CASE("only files that no boot has seen go back through the journal") {
  auto update = staged_update();
  update.os->stage = PendingOs::ToStage();
  const State state{JournalPhase::committed, update};
  CHECK(std::get<step::StageOs>(next_step(state, {first})).can_revert);
  CHECK_FALSE(std::get<step::StageOs>(next_step({.pending = update}, {first})).can_revert);
  CHECK_FALSE(std::get<step::StageOs>(next_step(state, {second, BootedOs{"wrong", "old.0"}})).can_revert);
}

TEST_CASE("a boot is judged by its OS") {
  auto update = staged_update();
  CHECK(is<step::Accept>(after_booting(update, {})));
  CHECK(is<step::Accept>(after_booting(update, {"wrong", "old.0", std::nullopt, true})));
  CHECK(is<step::AbandonOs>(after_booting(update, {"wrong", "new.0"})));
  CHECK(std::get<step::AbandonOs>(after_booting(update, {"wrong", "old.0", "no space"})).finalization_error ==
        "no space");

  // A power cut leaves no error, and is worth one more try.
  const auto again = std::get<step::StageOs>(after_booting(update, {"wrong", "old.0"})).update;
  CHECK((is_same_boot(again.runtime, second) && again.has_os<PendingOs::ToStage>()));
  update.os = after_staging(again, Staged::deployment).os;
  CHECK(is<step::AbandonOs>(after_booting(update, {"wrong", "old.0"})));
}

TEST_CASE("a commit inherits what is pending") {
  const auto records = after_commit({.pending = staged_update()}, plan_to("c", {restart}), first, "");
  CHECK(records.pending->actions == std::vector{restart, drain, reboot});
  CHECK((records.pending->rebooted_by == Initiator::daemon && records.pending->has_os<PendingOs::Staged>() &&
         records.pending->os->origin == "old.0"));
  CHECK(records.fallback == CommitRecords::Fallback::keep);
  CHECK_FALSE(after_commit({}, plan_to("c", {}), first, "").pending);
}

TEST_CASE("a pending reboot loses a method that a later config takes out of the settings") {
  auto earlier = staged_update();
  earlier.reboot.fast = {plan::RebootMethod::soft, plan::RebootMethod::kexec};
  auto later = plan_to("c", {});
  later.reboot.fast = {plan::RebootMethod::kexec};
  CHECK(describe(after_commit({.pending = earlier}, later, first, "").pending->reboot) ==
        "a kexec; no soft reboot, as the settings no longer list it");
}

TEST_CASE("a rejection outlasts the way back and an adoption, and no other commit") {
  State state{.rejected = Rejection{{"b"}, "it failed"}};
  CHECK_FALSE(after_commit(state, plan_to("c", {}), first, "").rejected);
  CHECK(after_commit(state, plan_to("a", {}), first, "").rejected);

  state.pending = staged_update();
  state.pending->os->stage = PendingOs::GivenUp{"it failed"};
  const auto way_back = after_commit(state, plan_to("earlier", {drain, reboot}), second, "");
  CHECK(way_back.result == Result{Result::Outcome::os_failed, {"b"}, "it failed"});
  CHECK((way_back.rejected && way_back.pending->rebooted_by == Initiator::daemon && !way_back.pending->os));
}

}  // namespace
}  // namespace mcd::lifecycle
