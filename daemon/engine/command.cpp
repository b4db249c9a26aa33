#include "daemon/engine/command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/host/boot_units.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::engine {

using namespace lifecycle;
using namespace decision;
using store::TrailEntry;

std::string describe(Outcome::Recovery recovery) {
  if (recovery == Outcome::Recovery::undone) return "rolled back an unfinished transaction";
  return recovery == Outcome::Recovery::completed ? "cleaned up after an unfinished transaction" : "nothing to recover";
}

void record_refusal(const host::Parts& node, const std::string& reason, const TargetName& wanted) {
  TrailEntry entry{.outcome = TrailEntry::Outcome::refused, .to = wanted, .reason = reason};
  try {
    if (const auto current = node.disk.load_current().target) entry.from = current->name();
  } catch (const std::runtime_error& error) {
    log::debug(error.what());  // That may be the very reason.
  }
  node.trail.record(std::move(entry));
}

Command::Command(Environment environment, Errand errand, host::LockTimeout patience, ConfigSource source,
                 std::function<void(const CommandResult&)> report)
    : Engine(std::move(environment)),
      errand_(std::move(errand)),
      patience_(patience),
      source_(std::move(source)),
      report_(std::move(report)) {}

Decision Command::next_decision() {
  if (stage() == Stage::update && !holds_lock()) progress_.recovered.reset();
  // No watch tells a command what the other judge has done.
  if (stage() == Stage::trial && !has_job()) doubt();
  if (stage() == Stage::after_update && hooks_.after_update_due() != Initiator::command) return EndStage{};
  auto next = decide(CommandFacts{errand_, progress_, memory_, [this]() -> const DiskFacts& { return look(); },
                                  [this] { return other(); }});
  if (stage() != Stage::update) progress_.recovered.reset();
  return next;
}

// The new files may keep the daemon from starting, so its turn lasts only as long as the trial's timeout.
Other Command::other() const {
  if (node_.services.upstream_daemon()) return Other::upstream;
  if (!disk_.pending || disk_.pending->rebooted_by != Initiator::daemon) return Other::nobody;
  const auto terms = disk_.trial ? disk_.trial->terms : plan::TrialTerms();
  return node_.services.uptime() < health::timeout_of(environment_.probe->policy(), terms) ? Other::daemon
                                                                                           : Other::nobody;
}

bool Command::keeps_lock_after(const Decision& decision) const {
  return is<Recover, Prepare, Download>(decision) && stage() == Stage::update;
}

// Once the node has changed, a command sees that through however long another keeps it waiting.
host::LockTimeout Command::patience() const {
  return stage() == Stage::trial || stage() == Stage::after_update ? std::nullopt : patience_;
}

void Command::end_stage() {
  progress_.recovered.reset();
  ++progress_.stage;
}

// Whatever a hook began for this update must be ended, however the update does.
void Command::end_errand() {
  auto& stages = errand_.stages;
  const auto rest = std::remove_if(stages.begin() + static_cast<std::ptrdiff_t>(++progress_.stage), stages.end(),
                                   [](Stage each) { return each != Stage::after_update; });
  stages.erase(rest, stages.end());
  doubt();
}

bool Command::leaves_trial() {
  if (stage() != Stage::trial || progress_.update != Progress::Update::on_trial) return false;
  log::warn("the trial goes on in " + host::trial_unit);
  end_stage();
  return true;
}

Engine::Next Command::take_own(const Decision& decision) {
  if (const auto* prepare = std::get_if<Prepare>(&decision)) return take(*prepare);
  if (const auto* apply = std::get_if<Apply>(&decision)) return take(*apply);
  if (const auto* blocked = std::get_if<Blocked>(&decision)) throw std::runtime_error(blocked->reason);
  if (is<Wait>(decision)) return Rest{environment_.now() + std::chrono::seconds(2)};
  if (is<DropTrial>(decision)) {
    log::warn("machine-config-daemon has the node, so no update of this agent's is on trial any more");
    updater().drop_trial();
    return std::nullopt;
  }
  if (is<Defer>(decision)) {
    report_({update_, {.waits = memory_.closed}});
    end_errand();
    return std::nullopt;
  }
  if (is<Report>(decision)) {
    report_({update_, outcome_});
  } else if (is<ForgetFailure>(decision)) {
    // Another command may have failed since the last look, and that failure stands.
    const auto seen = disk_.last_result;
    auto& writer = updater();
    if (look().last_result == seen) writer.record_success(node_.disk.load_current().target.value().name());
  } else if (const auto& warning = std::get<EndStage>(decision).warning; !warning.empty()) {
    log::warn(warning);
  }
  end_stage();
  return std::nullopt;
}

void Command::recovered(Leave leave, Outcome outcome) {
  progress_.recovered = leave;
  if (stage() != Stage::update && stage() != Stage::recover) return;
  if (stage() == Stage::update && outcome.recovery != Outcome::Recovery::nothing) log::info(describe(outcome.recovery));
  memory_.prepared.reset();
  outcome_ = std::move(outcome);
  progress_.is_reboot_pending = has_action(outcome_.pending, rendering::Action::Type::reboot);
}

Engine::Next Command::take(const Prepare&) {
  const bool is_running = is<Boot>(look().runtime);
  const bool is_first = !update_;
  const auto& plan = *(update_ = std::make_shared<const plan::Plan>(source_.plan()));
  if (is_first) log::warn_each(plan.warnings);
  if (plan.os && !memory_.downloaded) node_.disk.check_feasible(plan);
  using Effect = Planned::Effect;
  const auto effect = plan.is_empty() ? Effect::nothing : plan.keeps_config() ? Effect::mends : Effect::new_config;
  // Only a rejection or a trial has any use for the digest, which is a tenth of the work of an apply.
  progress_.planned = {effect, plan.target.name(), disk_.rejected || is_running ? digest_of(plan.target) : "",
                       is_running && hooks_.has_programs(Hook::before_reboot)};
  memory_.prepared = {{.target = plan.target.name()}, plan.actions, plan.os.has_value()};
  memory_.closed = node_.services.next_window(plan.windows);
  return std::nullopt;
}

Engine::Next Command::take(const Apply&) {
  if (loop::stop_requested()) throw loop::Stopped();
  if (!update_->is_repair && is<Boot>(disk_.runtime)) hooks_.remember(*update_);
  progress_.update = Progress::Update::begun;
  try {
    outcome_ = updater().apply(*update_);
  } catch (const UpdateFailed& failure) {
    log::warn_on_failure("record the failure", [&] { reject_after(failure); });
    throw;
  }
  progress_.is_reboot_pending = has_action(outcome_.pending, rendering::Action::Type::reboot);
  const bool has_begun = outcome_.began_trial && !progress_.is_reboot_pending;
  if (has_begun || (update_->trial && has_action(outcome_.done, rendering::Action::Type::restart))) {
    progress_.update = Progress::Update::on_trial;
  }
  end_stage();
  return std::nullopt;
}

// A timer that runs `apply` would take the service down at every tick. On a cluster's node, the daemon paces its own
// retries, and a rejection would stop its pool.
void Command::reject_after(const UpdateFailed& failure) {
  const auto& plan = *update_;
  if (!failure.action() || !plan.trial || plan.keeps_config()) return;
  const auto ledger = node_.disk.load_ledger().value_or(plan::Ledger());
  if (plan.previous && came_from_cluster(ledger, plan.previous->config->name)) return;
  updater().reject({plan.target.name(), failure.what(), "", Rejection::Cause::health, digest_of(plan.target)});
}

void Command::hook_objects(Hook, const health::ProgramFailure& failure, std::optional<health::Duration> patience) {
  const auto objection = fmt::format("the hook {}{}", failure.summary, failure.output);
  if (patience) {
    throw std::runtime_error(fmt::format("nothing was changed, as after {} {}", text::duration(*patience), objection));
  }
  if (std::exchange(said_, failure.summary) != failure.summary) log::info("waiting, as " + objection);
}

void Command::on_trial(const Trial& trial, const std::string& waiting_for) {
  if (waiting_for.empty() || std::exchange(said_, waiting_for) == waiting_for) return;
  log::info(fmt::format("{} is on trial, and {}", trial.target.config, waiting_for));
}

// Tells of the failure, and returns whether the errand goes on.
bool Command::survives(const Decision& decision, const std::exception& error) {
  // Such an update was taken back, and has its own entry in the trail.
  const bool is_of_an_update = dynamic_cast<const UpdateFailed*>(&error) != nullptr;
  switch (stage()) {
    case Stage::recover:
      if (!is_of_an_update) {
        node_.trail.record(
            {.kind = TrailEntry::Kind::recovery, .outcome = TrailEntry::Outcome::failed, .reason = error.what()});
      }
      // The kubelet requires the boot's recovery, and only a mix of two configs is reason to hold it back.
      if (errand_.leave == Leave::nothing || node_.disk.journal() == JournalPhase::undo) return false;
      log::warn(fmt::format("{}; the files are those of one config, so services may start", error.what()));
      break;
    case Stage::update:
      if (is_of_an_update && is<Recover>(decision) && !std::exchange(progress_.has_seen_failure, true)) {
        log::warn(fmt::format("an earlier update failed: {}", error.what()));
        return true;
      }
      if (progress_.update == Progress::Update::not_begun) {
        record_refusal(node_, error.what(), update_ ? update_->target.name() : TargetName{source_.name});
      }
      return false;
    case Stage::trial:
      if (is_of_an_update) log::error(error.what());
      return is_of_an_update;
    case Stage::after_update:
    case Stage::forget_failure:
      log::warn(error.what());
      break;
    default:
      return false;
  }
  end_stage();
  return true;
}

void Command::fail(const Decision& decision, const std::exception& error) {
  if (survives(decision, error)) return;
  failure_ = std::current_exception();
  if (stage() == Stage::reboot) {
    failure_ = std::make_exception_ptr(
        std::runtime_error(fmt::format("{}; the config is applied: run `mcd-agent recover --reboot`", error.what())));
  }
  end_errand();
}

}  // namespace mcd::engine
