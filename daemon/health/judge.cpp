#include "daemon/health/judge.hpp"

#include <algorithm>

#include "daemon/lifecycle/phases.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::health {
namespace {

using namespace std::chrono_literals;
using Kind = Obstacle::Kind;
using systemd::SystemState;

// When only the API is silent, the cause may be elsewhere.
constexpr int timeouts_for_a_silent_api = 3;
// No ordinary service starts before it.
const std::string early_boot = "sysinit.target";
constexpr Duration shortest_check = 10s;
constexpr Duration shortest_pause = 250ms;
constexpr Duration longest_pause = 5s;
// A node has hundreds of units, so most looks ask only about those that are still in question.
constexpr Duration census_interval = 10s;

}  // namespace

struct Judge::Facts {
  const lifecycle::Trial& trial;
  plan::HealthPolicy policy;
  Duration timeout;
  SystemState system;
  bool is_early;  // The trial began with a boot, which may still be slow and no worse.
  bool is_ready;  // It is known to be so now.

  bool is_booting() const { return is_early && system == SystemState::starting; }
};

Duration timeout_of(const plan::HealthPolicy& policy, const plan::TrialTerms& terms) {
  // A control plane's node has its static pods to start, and on a single node the API server is one of them.
  return policy.timeout.value_or(terms.is_control_plane ? 20min : 10min);
}

Look Judge::look(const lifecycle::Trial& trial, Clock::time_point now, bool is_ready) {
  if (!watch_ || !watch_->trial.is_same_as(trial)) watch_.emplace(Watch{trial, now, now});
  auto& watch = *watch_;
  const auto turn = probe_.take_turn();
  const auto system = probe_.system_state();
  if (!turn || system == SystemState::stopping) return {.look_again_in = shortest_pause};
  if (watch.running != nullptr) *watch.running += std::chrono::floor<Duration>(now - watch.last_look);
  watch.last_look = now;

  auto policy = probe_.policy();
  const auto timeout = timeout_of(policy, trial.terms);
  const bool is_early = trial.boots > 0 && services_.uptime() < policy.boot_timeout;
  // With no reboot, the Node may still be Ready from before the update, which says nothing of the network now.
  Facts facts{trial, std::move(policy), timeout, system, is_early, is_ready && trial.boots > 0};

  const bool is_census_due = !watch.last_census || now - *watch.last_census >= census_interval;
  is_census_due ? take_census(facts) : ask_units(facts, watch.testimony.unsettled);
  auto obstacle = find_obstacle(facts);
  // No verdict rests on an earlier look.
  if (!is_census_due && (!obstacle || obstacle->kind == Kind::final)) {
    take_census(facts);
    obstacle = obstacle ? find_obstacle(facts) : unit_obstacle(facts);
  }
  Look look{.saw_ready = facts.is_ready && !trial.was_ready};
  if (!obstacle) {
    look.verdict = {.summary = text::joined(watch.testimony.warnings, "; ")};
    return look;
  }

  const auto kind = obstacle->kind;
  const bool is_excused = kind == Kind::watching || (facts.is_booting() && kind < Kind::failing);
  watch.running = is_excused ? nullptr : kind == Kind::silent_api ? &watch.silent : &watch.unhealthy;
  const auto waited = is_excused ? Duration() : *watch.running;
  const auto limit = kind == Kind::silent_api ? timeout * timeouts_for_a_silent_api : timeout;
  if (kind == Kind::final || waited >= limit) {
    // Someone may have begun a reboot during this look, and a unit can fail as it is stopped.
    if (probe_.system_state() == SystemState::stopping) return {.look_again_in = shortest_pause};
    if (is<lifecycle::Trial::Testing>(trial.stage) && !trial.terms.node.empty() &&
        probe_.node(trial.terms.node).is_held) {
      watch.running = nullptr;
      look.waiting_for = obstacle->summary + "; the hold annotation keeps the node from going back";
      look.look_again_in = longest_pause;
      return look;
    }
    look.verdict = failed(facts, *obstacle, kind == Kind::final ? Duration() : limit);
    return look;
  }
  if (!is_excused) look.waiting_for = obstacle->summary;
  const auto age = std::chrono::floor<Duration>(now - watch.first_look);
  look.look_again_in = std::clamp<Duration>(age / 8, shortest_pause, longest_pause);
  if (obstacle->may_pass_in > Duration()) look.look_again_in = std::min(look.look_again_in, obstacle->may_pass_in);
  return look;
}

void Judge::ask_units(const Facts& facts, const std::set<std::string>& units) {
  auto& watch = *watch_;
  for (auto& [name, unit] : services_.states_of(units)) {
    watch.restarts_at_first.try_emplace(name, unit.restarts);
    watch.units[name] = std::move(unit);
  }
  watch.testimony =
      testimony_of(watch.units, {facts.trial, facts.policy, facts.is_booting(), watch.wanted, watch.restarts_at_first});
}

void Judge::take_census(const Facts& facts) {
  auto& watch = *watch_;
  if (!watch.last_census && facts.trial.boots > 0) watch.wanted = services_.wanted_units();
  watch.last_census = watch.last_look;
  watch.units.clear();
  ask_units(facts, units_of(facts.trial, facts.policy));
}

std::optional<Obstacle> Judge::unit_obstacle(const Facts& facts) const {
  const auto& worst = watch_->testimony.worst;
  if (worst && worst->kind != Kind::watching) return worst;
  // Something that restarts a unit every few seconds must not keep the trial open.
  const auto watched = std::chrono::floor<Duration>(watch_->last_look - watch_->first_look);
  if (facts.trial.boots > 0)
    return facts.is_booting() || watched <= facts.timeout + facts.policy.watch ? worst : std::nullopt;
  if (watched >= facts.policy.watch) return std::nullopt;
  // A service that has been reloaded has run for long, and may still die of what it read.
  const bool was_reloaded = has_action(facts.trial.actions, rendering::Action::Type::reload);
  return was_reloaded ? Obstacle{.kind = Kind::watching, .may_pass_in = facts.policy.watch - watched} : worst;
}

// Each stage is reached only when those before it pass, so a check never runs on a node that is half up.
std::optional<Obstacle> Judge::find_obstacle(Facts& facts) {
  const auto& trial = facts.trial;
  if (facts.system == SystemState::maintenance)
    return Obstacle{Kind::failing, "the node is in emergency or rescue mode"};

  using Activity = systemd::UnitState::Activity;
  if (facts.system == SystemState::starting &&
      services_.states_of({early_boot}).at(early_boot).activity == Activity::starting) {
    return Obstacle{Kind::slow, "the boot has not reached " + early_boot};
  }

  if (facts.is_early && trial.origin) {
    const auto greenboot = services_.states_of({host::greenboot_unit}).at(host::greenboot_unit).activity;
    // greenboot may still go back to the old deployment. Accepting the update would delete that deployment, and going
    // back beside greenboot would swap the two twice.
    if (greenboot == Activity::starting || greenboot == Activity::failed) return Obstacle{Kind::watching};
  }

  auto of_units = unit_obstacle(facts);
  // Once the Node has been Ready, no outage of the API counts against the trial. So after a boot it is read even while
  // the units are not ready.
  auto of_node = !of_units || (trial.boots > 0 && !trial.was_ready) ? node_obstacle(facts) : std::nullopt;
  if (of_units) return of_units;
  if (of_node) return of_node;
  // A unit of no concern may keep a boot from ever finishing, so a Ready Node is proof enough.
  if (facts.is_booting() && trial.terms.node.empty()) return Obstacle{Kind::watching};

  const auto left =
      std::clamp(facts.timeout - watch_->unhealthy, std::min(shortest_check, facts.timeout), facts.timeout);
  auto failure = probe_.run_checks(left);
  if (!failure) return std::nullopt;
  return Obstacle{.kind = Kind::slow, .summary = "the check " + failure->summary, .output = std::move(failure->output)};
}

std::optional<Obstacle> Judge::node_obstacle(Facts& facts) {
  const auto& name = facts.trial.terms.node;
  if (name.empty() || facts.is_ready) return std::nullopt;
  const auto report = probe_.node(name);
  using Standing = NodeReport::Standing;
  // A Node stays Ready for 50 s after its kubelet's last word, so that may be an earlier kubelet's.
  if (report.standing == Standing::ready && report.lease_age && facts.trial.boots == 0 &&
      *report.lease_age > services_.states_of({kubelet_unit}).at(kubelet_unit).running_for) {
    return Obstacle{Kind::slow, "the kubelet has not renewed its Lease since it started", kubelet_unit};
  }
  facts.is_ready = report.standing == Standing::ready;
  if (facts.is_ready) return std::nullopt;
  if (report.standing != Standing::not_ready) {
    if (facts.trial.was_ready) return std::nullopt;
    const auto* summary =
        report.standing == Standing::silent
            ? "the API server does not answer the node"
            : "the kubelet has no credentials that the API server accepts, as when its CSR is pending";
    return Obstacle{Kind::silent_api, summary, "", "; " + report.cause};
  }
  return Obstacle{Kind::slow, "the Node is not Ready: " + report.cause, kubelet_unit};
}

lifecycle::Verdict Judge::failed(const Facts& facts, const Obstacle& obstacle, Duration waited) {
  const auto summary = obstacle.summary + (waited > Duration() ? " after " + text::duration(waited) : "");
  const auto& trial = facts.trial;
  const auto details = obstacle.unit.empty()
                           ? obstacle.output
                           : evidence_against(trial, obstacle.unit) + probe_.journal_of(obstacle.unit);
  if (!is<lifecycle::Trial::Testing>(trial.stage)) return {false, summary, details};
  // A job that fails now and then may have taken others with it, so whatever else is wrong waits for that boot too.
  if (facts.policy.on_failure != plan::HealthPolicy::OnFailure::report) {
    return {false, summary, details,
            trial.has_had_second_boot() ? std::set<std::string>() : watch_->testimony.failed_jobs};
  }
  return {true, lifecycle::only_reported(summary + details)};
}

}  // namespace mcd::health
