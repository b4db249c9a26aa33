#include "daemon/lifecycle/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "daemon/lifecycle/phases.hpp"
#include "daemon/plan/paths.hpp"
#include "fsops/path.hpp"
#include "rendering/quadlet.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::lifecycle {
namespace {

using rendering::Action;

// One that has restarted more recently than this may be between two crashes.
constexpr std::chrono::minutes steady_after_a_restart{1};
constexpr std::size_t most_changed_paths = 100;

bool is_working(const systemd::UnitState& unit) {
  using Activity = systemd::UnitState::Activity;
  if (unit.activity != Activity::running) return unit.activity == Activity::ended && unit.result.empty();
  return unit.restarts == 0 || unit.running_for >= steady_after_a_restart;
}

// An update whose trial is open has proved nothing, so the next one shares that trial's way back.
const Trial* shared_trial(const State& state) { return state.has_trial<Trial::Testing>() ? &*state.trial : nullptr; }

bool brings_a_check(const plan::PathChange& change) {
  return change.verb != plan::PathChange::Verb::remove && fsops::parent_of(change.entry.path) == paths::health_checks;
}

bool is_unit(const std::string& text) {
  const auto name = systemd::UnitName::parse(text);
  return name && !name->is_template();
}

std::set<std::string> units_named_by(const plan::Plan& plan) {
  std::set<std::string> units;
  for (const auto& unit : plan.target.config->units) {
    if (!unit.mask.value_or(false)) units.insert(unit.name);
  }
  for (const auto& file : plan.target.config->files)
    units.insert(rendering::service_of_quadlet(file.path).value_or(""));
  for (const auto& action : plan.actions) units.insert(action.service);
  std::erase_if(units, std::not_fn(is_unit));
  return units;
}

}  // namespace

bool needs_trial(const CommitRecords& records, const State& state, const plan::Plan& plan) {
  if (records.trial || !plan.trial || !plan.previous) return false;
  const auto update = records.pending.value_or(PendingUpdate());
  // The daemon says Done even though an administrator has put a reboot off. A verdict must not undo that weeks later,
  // so there is no trial.
  if (update.committed_by == Initiator::daemon && update.reboots() && update.rebooted_by != Initiator::daemon)
    return false;
  if (const auto* earlier = shared_trial(state)) return earlier->previous_digest != digest_of(plan.target);
  const bool disturbs = update.reboots() || has_action(update.actions, Action::Type::restart) ||
                        has_action(update.actions, Action::Type::reload);
  return (disturbs || std::ranges::any_of(plan.changes, brings_a_check)) && !plan.keeps_config();
}

void begin_trial(CommitRecords& records, const State& state, const plan::Plan& plan, const Boot& boot,
                 std::set<std::string> wants, const std::function<UnitStates(const std::set<std::string>&)>& look) {
  const auto* earlier = shared_trial(state);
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
  trial.is_second_try =
      state.rejects(trial.target, trial.digest) && state.rejected->second_try == Rejection::SecondTry::due;
  if (const auto& update = records.pending) {
    trial.actions = rendering::merge_actions(trial.actions, update->actions);
    if (update->reboots()) {
      trial.boots = 0;
      trial.reboot = plan::RebootMethod::full;
    }
  }
  trial.doubted_jobs.clear();
  trial.awaits_second_boot = false;
  trial.changes_image = trial.changes_image || std::ranges::count(plan.os_mismatches, "image", &os::Mismatch::kind) > 0;
  for (const auto& change : plan.changes) {
    if (trial.changed_paths.size() < most_changed_paths) trial.changed_paths.push_back(change.entry.path);
  }

  trial.other_units.clear();
  const auto named = units_named_by(plan);
  std::erase_if(wants, [](const std::string& name) {
    return !name.ends_with(".service") && !name.ends_with(".socket") && !name.ends_with(".mount");
  });
  wants.insert(named.begin(), named.end());
  for (const auto& [name, unit] : look(wants)) {
    const bool is_new = is_working(unit) && trial.working_units.insert(name).second;
    if (is_new && unit.activity == systemd::UnitState::Activity::ended) trial.ended_units.insert(name);
    if (is_new && unit.restarts > 0) trial.restarted_units.insert(name);
    if (!trial.working_units.contains(name) && named.contains(name)) trial.other_units.insert(name);
  }
  trial.quadlets.clear();
  for (const auto& [service, path] : rendering::quadlets_of(*plan.target.config)) {
    if (trial.working_units.contains(service)) trial.quadlets.insert(service);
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
                        .ended_units = failed.ended_units,
                        .restarted_units = failed.restarted_units,
                        .symptom = failed.symptom,
                        .boot = boot,
                        .boots = failed.origin ? 1 : 0};
  return records;
}

Rejection rejection_of(const Trial& failed, const std::string& consequence) {
  return {.target = failed.target,
          .reason = fmt::format("{} failed its trial, and the node {}: {}", failed.target.config, consequence,
                                std::get<Trial::Failed>(failed.stage).reason),
          .cause = Rejection::Cause::health,
          .digest = failed.digest,
          .second_try = failed.is_second_try ? Rejection::SecondTry::spent : Rejection::SecondTry::not_earned};
}

std::optional<Rejection> after_old_verdict(Rejection rejection, const Trial& old_trial, const Verdict& verdict) {
  using SecondTry = Rejection::SecondTry;
  const bool earns_one = old_trial.by == Initiator::daemon && rejection.second_try == SecondTry::not_earned;
  if (verdict.is_healthy) {
    rejection.second_try = SecondTry::due;
    return earns_one && verdict.has_recovered ? std::optional(rejection) : std::nullopt;
  }
  if (std::exchange(rejection.is_old_config_sick, true)) return std::nullopt;
  // A long reason is cut at its end, so the new fact goes first.
  rejection.reason = fmt::format(
      "the node is unhealthy on {} too, so the update may not be the cause, and it stays there: {}. Before that, {}",
      old_trial.target.config, verdict.summary, rejection.reason);
  if (earns_one) {
    rejection.second_try = SecondTry::on_recovery;
    // A job that has failed stays so until the next boot, and must not hold up a second try for another cause.
    std::erase_if(rejection.old_trial.emplace(old_trial).working_units, [&](const std::string& unit) {
      return old_trial.ended_units.contains(unit) && unit != old_trial.symptom;
    });
  }
  return rejection;
}

}  // namespace mcd::lifecycle
