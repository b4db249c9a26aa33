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

}  // namespace

struct Judge::Facts {
  const lifecycle::Trial& trial;
  plan::HealthPolicy policy;
  Duration timeout;
  SystemState system;
  bool is_early;  // The trial began with a boot, which may still be slow and no worse.
  bool is_ready;  // It is known to be so now.
  lifecycle::UnitStates units;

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
  auto units = services_.states_of(units_of(trial, policy));
  for (const auto& [name, unit] : units) watch.restarts_at_first.try_emplace(name, unit.restarts);
  // With no reboot, the Node may still be Ready from before the update, which says nothing of the network now.
  Facts facts{trial, std::move(policy), timeout, system, is_early, is_ready && trial.boots > 0, std::move(units)};

  const auto obstacle = find_obstacle(facts);
  Look look{.saw_ready = facts.is_ready && !trial.was_ready};
  if (!obstacle) {
    look.verdict = {.summary = text::joined(unit_warnings(trial, facts.policy, facts.units), "; ")};
    return look;
  }

  const auto kind = obstacle->kind;
  const bool is_excused = kind == Kind::watching || (facts.is_booting() && kind < Kind::failing);
  watch.running = is_excused ? nullptr : kind == Kind::silent_api ? &watch.silent : &watch.unhealthy;
  const auto waited = is_excused ? Duration() : *watch.running;
  const auto limit = kind == Kind::silent_api ? timeout * timeouts_for_a_silent_api : timeout;
  if (kind == Kind::final || waited >= limit) {
    look.verdict = failed(facts, *obstacle, kind == Kind::final ? Duration() : limit);
    return look;
  }
  if (!is_excused) look.waiting_for = obstacle->summary;
  const auto age = std::chrono::floor<Duration>(now - watch.first_look);
  look.look_again_in = std::clamp<Duration>(age / 8, shortest_pause, longest_pause);
  if (obstacle->may_pass_in > Duration()) look.look_again_in = std::min(look.look_again_in, obstacle->may_pass_in);
  return look;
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

  auto of_units = unit_obstacle(trial, facts.policy, facts.units, watch_->restarts_at_first);
  // Something that restarts a unit every few seconds must not keep the trial open.
  const bool has_watched_enough = watch_->last_look - watch_->first_look > facts.timeout + facts.policy.watch;
  if (of_units && of_units->kind == Kind::watching && has_watched_enough && !facts.is_booting()) of_units.reset();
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
  facts.is_ready = report.standing == NodeReport::Standing::ready;
  if (facts.is_ready) return std::nullopt;
  if (report.standing == NodeReport::Standing::silent) {
    if (facts.trial.was_ready) return std::nullopt;
    return Obstacle{Kind::silent_api, "the API server does not answer the node", "", "; " + report.cause};
  }
  return Obstacle{Kind::slow, "the Node is not Ready: " + report.cause, "kubelet.service"};
}

lifecycle::Verdict Judge::failed(const Facts& facts, const Obstacle& obstacle, Duration waited) {
  const auto summary = obstacle.summary + (waited > Duration() ? " after " + text::duration(waited) : "");
  const auto details = obstacle.unit.empty() ? obstacle.output : probe_.journal_of(obstacle.unit);
  const bool only_reports = facts.policy.on_failure == plan::HealthPolicy::OnFailure::report &&
                            is<lifecycle::Trial::Testing>(facts.trial.stage);
  if (!only_reports) return {false, summary, details};
  return {true, lifecycle::only_reported(summary + details)};
}

}  // namespace mcd::health
