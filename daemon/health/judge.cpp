#include "daemon/health/judge.hpp"

#include <fmt/core.h>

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
// Any boot has some symptoms for a while. An old config is as sick as the update once it has had that one's for this
// share of the timeout.
constexpr int timeout_per_sickness = 5;

const std::string& symptom_of(const Obstacle& obstacle) {
  return obstacle.symptom.empty() ? obstacle.unit : obstacle.symptom;
}

Obstacle of_node(Kind kind, std::string summary, std::string unit, std::string output = "") {
  return {kind, std::move(summary), std::move(unit), std::move(output), {}, "node"};
}

}  // namespace

struct Judge::Facts {
  const lifecycle::Trial& trial;
  plan::HealthPolicy policy;
  Duration timeout;
  SystemState system;
  bool is_early;  // The trial began with a boot, which may still be slow and no worse.
  bool is_ready;  // It is known to be so now.
  std::optional<NodeReport> node;
  std::string sick_peer;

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
  if (!obstacle) {
    return {.verdict = {{.summary = text::joined(watch.testimony.warnings, "; "), .has_recovered = watch.was_as_sick}}};
  }

  const auto kind = obstacle->kind;
  const bool is_excused = kind == Kind::watching || (facts.is_booting() && kind < Kind::failing);
  compare_symptom(facts, *obstacle, is_excused);
  watch.running = is_excused ? nullptr : kind == Kind::silent_api ? &watch.silent : &watch.unhealthy;
  const auto limit = kind == Kind::silent_api ? timeout * timeouts_for_a_silent_api : timeout;
  const bool is_over = kind == Kind::final || (!is_excused && *watch.running >= limit);
  std::optional<std::string> reprieve;
  if (!is_excused && is_held(facts, is_over)) {
    watch.running = nullptr;
    reprieve = "the hold annotation keeps the node from going back";
  } else if (is_over) {
    reprieve = reason_to_spare_quorum(facts);
  }
  if (is_over && !reprieve) {
    // Someone may have begun a reboot during this look, and a unit can fail as it is stopped.
    if (probe_.system_state() == SystemState::stopping) return {.look_again_in = shortest_pause};
    return {.verdict = failed(facts, *obstacle, kind == Kind::final ? Duration() : limit)};
  }

  Look look;
  if ((facts.is_ready && !trial.was_ready) || (!facts.sick_peer.empty() && facts.sick_peer != trial.sick_peer)) {
    look.learned = trial;
    look.learned->was_ready = facts.is_ready;
    look.learned->sick_peer = facts.sick_peer;
  }
  if (!is_excused) look.waiting_for = obstacle->summary + (reprieve ? "; " + *reprieve : "");
  const auto age = std::chrono::floor<Duration>(now - watch.first_look);
  look.look_again_in = std::clamp<Duration>(age / 8, shortest_pause, longest_pause);
  if (obstacle->may_pass_in > Duration()) look.look_again_in = std::min(look.look_again_in, obstacle->may_pass_in);
  return look;
}

const NodeReport& Judge::read_node(Facts& facts) {
  if (!facts.node) facts.node = probe_.node(facts.trial.terms.node);
  watch_->node_read_at = watch_->last_look;
  watch_->is_held = facts.node->is_held;
  return *facts.node;
}

void Judge::compare_symptom(const Facts& facts, const Obstacle& obstacle, bool is_excused) {
  auto& watch = *watch_;
  const auto& trial = facts.trial;
  if (is_excused || trial.symptom.empty() || trial.symptom != symptom_of(obstacle)) return watch.alike_since.reset();
  if (!watch.alike_since) watch.alike_since = watch.last_look;
  if (watch.last_look - *watch.alike_since >= facts.timeout / timeout_per_sickness) watch.was_as_sick = true;
}

// A node that cannot read the annotation is not held, since it could never see the annotation go.
bool Judge::is_held(Facts& facts, bool must_be_sure) {
  if (!is<lifecycle::Trial::Testing>(facts.trial.stage) || facts.trial.terms.node.empty()) return false;
  const auto& read_at = watch_->node_read_at;
  if (must_be_sure || !read_at || watch_->last_look - *read_at >= census_interval) read_node(facts);
  return watch_->is_held;
}

// With a second node of the control plane away, etcd would lose its quorum.
std::optional<std::string> Judge::reason_to_spare_quorum(Facts& facts) {
  const auto& trial = facts.trial;
  const bool would_reboot = is<lifecycle::Trial::Testing>(trial.stage) && trial.boots > 0 &&
                            facts.policy.on_failure != plan::HealthPolicy::OnFailure::report;
  if (!trial.terms.is_control_plane || trial.terms.node.empty() || !would_reboot) return std::nullopt;
  if (read_node(facts).standing != NodeReport::Standing::ready) return std::nullopt;
  const auto sick = probe_.sick_peers(trial.terms.node);
  if (sick && sick->empty()) return std::nullopt;
  facts.sick_peer = sick ? sick->front() : trial.sick_peer;
  if (!facts.sick_peer.empty())
    return fmt::format("it does not reboot to go back while the control-plane node {} is not Ready", facts.sick_peer);
  // The daemon can tell, so it gets the time to start.
  if (watch_->unsure_of_peers >= facts.timeout) return std::nullopt;
  watch_->running = &watch_->unsure_of_peers;
  return "it goes back once the other control-plane nodes are known to be Ready";
}

// To systemd a boot lasts until no job is left, even one that a timer has started meanwhile.
bool Judge::has_boot_ended() const {
  using Activity = systemd::UnitState::Activity;
  const std::string target = "default.target";
  return services_.states_of({target}).at(target).activity == Activity::running &&
         std::ranges::none_of(watch_->units, [&](const auto& unit) {
           return unit.second.activity == Activity::starting && watch_->wanted.contains(unit.first);
         });
}

void Judge::ask_units(Facts& facts, const std::set<std::string>& units) {
  auto& watch = *watch_;
  for (auto& [name, unit] : services_.states_of(units)) {
    remember(watch.pasts, name, unit);
    watch.units[name] = std::move(unit);
  }
  if (facts.is_booting() && has_boot_ended()) facts.system = SystemState::running;
  if (facts.is_booting()) watch.booted_at = watch.last_look;
  const auto is_dropped = [&](const auto& unit) {
    return unit.second.is_meant_to_start && watch.wanted.contains(unit.first);
  };
  if (!watch.has_cycle && std::ranges::any_of(watch.units, is_dropped))
    watch.has_cycle = services_.has_ordering_cycle();
  const auto since_boot = std::chrono::floor<Duration>(watch.last_look - std::max(watch.booted_at, watch.first_look));
  watch.testimony = testimony_of(watch.units, {facts.trial, facts.policy, facts.is_booting(), watch.wanted, watch.pasts,
                                               watch.stopped, watch.has_cycle.value_or(false), since_boot});
}

void Judge::take_census(Facts& facts) {
  auto& watch = *watch_;
  if (!watch.last_census && facts.trial.boots > 0) watch.wanted = services_.wanted_units();
  watch.last_census = watch.last_look;
  watch.units.clear();
  watch.stopped.clear();
  ask_units(facts, units_of(facts.trial, facts.policy));
  // The journal is slow to read, so it is asked only about the failures that would count. Meanwhile those may end, and
  // others begin.
  for (std::set<std::string> asked; !std::ranges::includes(asked, watch.testimony.maybe_stopped);) {
    asked.merge(watch.testimony.maybe_stopped);
    watch.stopped = probe_.stopped_among(asked);
    ask_units(facts, watch.testimony.unsettled);
  }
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
  using Activity = systemd::UnitState::Activity;
  if (is<lifecycle::Trial::FallingBack>(trial.stage)) {
    const auto fallback = services_.states_of({host::greenboot_fallback_unit}).at(host::greenboot_fallback_unit);
    if (facts.is_early && fallback.activity == Activity::starting) return Obstacle{Kind::watching};
    return Obstacle{Kind::final, "greenboot booted the old deployment again"};
  }
  if (facts.system == SystemState::maintenance)
    return Obstacle{Kind::failing, "the node is in emergency or rescue mode"};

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
  auto of_the_node = !of_units || (trial.boots > 0 && !trial.was_ready) ? node_obstacle(facts) : std::nullopt;
  if (of_units) return of_units;
  if (of_the_node) return of_the_node;
  // A unit of no concern may keep a boot from ever finishing, so a Ready Node is proof enough.
  if (facts.is_booting() && trial.terms.node.empty()) return Obstacle{Kind::watching};

  const auto left =
      std::clamp(facts.timeout - watch_->unhealthy, std::min(shortest_check, facts.timeout), facts.timeout);
  auto failure = probe_.run_checks(left);
  if (!failure) return std::nullopt;
  return Obstacle{.kind = Kind::slow,
                  .summary = "the check " + failure->summary,
                  .output = std::move(failure->output),
                  .symptom = "check"};
}

std::optional<Obstacle> Judge::node_obstacle(Facts& facts) {
  const auto& name = facts.trial.terms.node;
  if (name.empty() || facts.is_ready) return std::nullopt;
  const auto& report = read_node(facts);
  using Standing = NodeReport::Standing;
  // A Node stays Ready for 50 s after its kubelet's last word, so that may be an earlier kubelet's.
  const bool has_same_boot_id = facts.trial.boots == 0 || facts.trial.boot.soft_reboots > 0;
  if (report.standing == Standing::ready && report.lease_age && has_same_boot_id &&
      *report.lease_age > services_.states_of({kubelet_unit}).at(kubelet_unit).running_for) {
    return of_node(Kind::slow, "the kubelet has not renewed its Lease since it started", kubelet_unit);
  }
  facts.is_ready = report.standing == Standing::ready;
  if (facts.is_ready) return std::nullopt;
  if (report.standing != Standing::not_ready) {
    if (facts.trial.was_ready) return std::nullopt;
    const auto* summary =
        report.standing == Standing::silent
            ? "the API server does not answer the node"
            : "the kubelet has no credentials that the API server accepts, as when its CSR is pending";
    return of_node(Kind::silent_api, summary, "", "; " + report.cause);
  }
  return of_node(Kind::slow, "the Node is not Ready: " + report.cause, kubelet_unit);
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
            trial.has_had_second_boot() ? std::set<std::string>() : watch_->testimony.failed_jobs,
            symptom_of(obstacle)};
  }
  return {true, lifecycle::only_reported(summary + details)};
}

}  // namespace mcd::health
