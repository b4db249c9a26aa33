#include "daemon/lifecycle/trial.hpp"

#include <fmt/core.h>

#include <utility>

#include "daemon/lifecycle/phases.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::lifecycle {
namespace {

using rendering::Action;

// One that has restarted more recently than this may be between two crashes.
constexpr std::chrono::minutes steady_after_a_restart{1};

bool is_working(const systemd::UnitState& unit) {
  using Activity = systemd::UnitState::Activity;
  if (unit.activity != Activity::running) return unit.activity == Activity::ended;
  return unit.restarts == 0 || unit.running_for >= steady_after_a_restart;
}

// An update whose trial is open has proved nothing, so the next one shares that trial's way back. But ostree keeps only
// one deployment beside the new one, so a second OS update cannot share it.
const Trial* shared_trial(const State& state, const plan::Plan& plan) {
  const auto& trial = state.trial;
  return state.has_trial<Trial::Testing>() && (!trial->origin || !plan.os) ? &*trial : nullptr;
}

}  // namespace

bool needs_trial(const CommitRecords& records, const State& state, const plan::Plan& plan) {
  if (records.trial || !plan.trial || !plan.previous) return false;
  const auto update = records.pending.value_or(PendingUpdate());
  // The daemon says Done even though an administrator has put a reboot off. A verdict must not undo that weeks later,
  // so there is no trial.
  if (update.committed_by == Initiator::daemon && update.reboots() && update.rebooted_by != Initiator::daemon)
    return false;
  if (const auto* earlier = shared_trial(state, plan)) return earlier->previous_digest != digest_of(plan.target);
  if (!update.reboots() && !has_action(update.actions, Action::Type::restart)) return false;
  return !plan.keeps_config();
}

std::set<std::string> units_to_watch(const plan::Plan& plan) {
  std::set<std::string> units;
  const auto add = [&](const std::string& unit) {
    if (const auto name = systemd::UnitName::parse(unit); name && !name->is_template()) units.insert(unit);
  };
  for (const auto& unit : plan.target.config->units) {
    if (!unit.mask.value_or(false)) add(unit.name);
  }
  for (const auto& action : plan.actions) add(action.service);
  return units;
}

void begin_trial(CommitRecords& records, const State& state, const plan::Plan& plan, const Boot& boot,
                 const UnitStates& units) {
  const auto* earlier = shared_trial(state, plan);
  using Fallback = CommitRecords::Fallback;
  // An OS that is pending has chosen its fallback already.
  if (records.fallback != Fallback::keep)
    records.fallback = earlier != nullptr ? Fallback::keep : Fallback::previous_config;
  auto& trial =
      records.trial.emplace(earlier != nullptr ? *earlier : Trial{.previous_digest = digest_of(*plan.previous)});
  trial.target = plan.target.name();
  trial.digest = digest_of(plan.target);
  if (plan.by == Initiator::daemon) {
    trial.terms = *plan.trial;
    trial.by = plan.by;
  }
  trial.boot = boot;
  if (const auto& update = records.pending) {
    trial.actions = rendering::merge_actions(trial.actions, update->actions);
    if (update->reboots()) trial.boots = 0;
  }
  const auto worked_earlier = std::exchange(trial.working_units, {});
  trial.other_units.clear();
  for (const auto& [name, unit] : units) {
    (is_working(unit) || worked_earlier.contains(name) ? trial.working_units : trial.other_units).insert(name);
  }
}

CommitRecords after_going_back(const Trial& failed, const plan::Plan& way_back, const Boot& boot) {
  const auto old = way_back.target.name();
  // The old deployment has booted with the new files, so there it is only their difference that counts.
  PendingUpdate update{old, boot, failed.origin ? way_back.actions : failed.actions, failed.by};
  if (update.reboots()) update.rebooted_by = failed.by;

  CommitRecords records{.rejected = rejection_of(failed, "went back to " + old.config)};
  records.result = result_of(*records.rejected);
  if (!update.actions.empty()) records.pending = std::move(update);
  records.trial = Trial{.stage = Trial::GoneBack(),
                        .target = old,
                        .terms = failed.terms,
                        .by = failed.by,
                        .working_units = failed.working_units,
                        .boot = boot,
                        .boots = failed.origin ? 1 : 0};
  return records;
}

Rejection rejection_of(const Trial& failed, const std::string& consequence) {
  return {.target = failed.target,
          .reason = fmt::format("{} failed its trial, and the node {}: {}", failed.target.config, consequence,
                                std::get<Trial::Failed>(failed.stage).reason),
          .cause = Rejection::Cause::health,
          .digest = failed.digest};
}

}  // namespace mcd::lifecycle
