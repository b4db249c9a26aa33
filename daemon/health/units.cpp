#include "daemon/health/units.hpp"

#include <fmt/core.h>

namespace mcd::health {
namespace {

using Activity = systemd::UnitState::Activity;
using Kind = Obstacle::Kind;
using lifecycle::Trial;
using plan::HealthPolicy;

constexpr const char* kubelet = "kubelet.service";
// A unit that has crashed is watched this many times as long.
constexpr int watches_after_a_crash = 4;
constexpr unsigned restarts_of_a_crash_loop = 3;

enum class Role { runs, is_required, has_worked, only_warns };

Role role_of(const std::string& unit, const Trial& trial, const HealthPolicy& policy) {
  if (unit == kubelet && !trial.terms.node.empty()) return Role::runs;
  if (policy.required.contains(unit)) return Role::is_required;
  return trial.working_units.contains(unit) ? Role::has_worked : Role::only_warns;
}

std::optional<std::string> failure_of(const std::string& name, const systemd::UnitState& unit) {
  const auto result = unit.result.empty() ? "" : " with result " + unit.result;
  if (unit.activity == Activity::failed) return fmt::format("{} has failed{}", name, result);
  if (unit.activity == Activity::restarting) return name + " keeps restarting";
  if (!unit.hindrance.empty()) return fmt::format("{} cannot start: {}", name, unit.hindrance);
  return std::nullopt;
}

std::optional<Obstacle> obstacle_of(const std::string& name, const systemd::UnitState& unit, Role role,
                                    Duration watch) {
  const bool counts = role != Role::only_warns;
  if (auto failure = failure_of(name, unit)) {
    return counts ? std::optional(Obstacle{Kind::failing, std::move(*failure), name}) : std::nullopt;
  }
  if (unit.activity == Activity::running) {
    const auto left = (unit.restarts > 0 ? watch * watches_after_a_crash : watch) - unit.running_for;
    if (left <= Duration::zero() || (unit.restarts > 0 && !counts)) return std::nullopt;
    if (unit.restarts > 0) return Obstacle{Kind::failing, name + " keeps restarting", name, "", left};
    return Obstacle{.kind = Kind::watching, .may_pass_in = left};
  }
  if (unit.activity == Activity::starting) {
    return counts ? std::optional(Obstacle{Kind::slow, name + " has not finished starting", name}) : std::nullopt;
  }
  const bool is_missed = role == Role::runs || (role == Role::is_required && unit.activity != Activity::ended);
  return is_missed ? std::optional(Obstacle{Kind::slow, name + " is not running", name}) : std::nullopt;
}

}  // namespace

std::set<std::string> units_of(const Trial& trial, const HealthPolicy& policy) {
  auto units = policy.required;
  units.insert(trial.working_units.begin(), trial.working_units.end());
  units.insert(trial.other_units.begin(), trial.other_units.end());
  if (!trial.terms.node.empty()) units.insert(kubelet);
  std::erase_if(units, [&](const auto& unit) { return policy.ignored.contains(unit); });
  return units;
}

std::optional<Obstacle> unit_obstacle(const Trial& trial, const HealthPolicy& policy,
                                      const lifecycle::UnitStates& units,
                                      const std::map<std::string, unsigned>& restarts_at_first) {
  std::optional<Obstacle> worst;
  for (const auto& [name, unit] : units) {
    const auto role = role_of(name, trial, policy);
    auto obstacle = obstacle_of(name, unit, role, policy.watch);
    if (!obstacle) continue;
    // In a boot, units fail until what they need is there. After a restart nothing else is on its way, and the node
    // may be carrying workloads.
    if (obstacle->kind == Kind::failing && trial.boots == 0) {
      const auto first = restarts_at_first.find(name);
      const bool loops = first != restarts_at_first.end() && unit.restarts >= first->second + restarts_of_a_crash_loop;
      if (loops || unit.activity == Activity::failed) obstacle->kind = Kind::final;
    }
    const auto rank = [](const Obstacle& each) { return std::pair(each.kind, each.may_pass_in); };
    if (!worst || rank(*obstacle) > rank(*worst)) worst = std::move(obstacle);
  }
  return worst;
}

std::vector<std::string> unit_warnings(const Trial& trial, const HealthPolicy& policy,
                                       const lifecycle::UnitStates& units) {
  std::vector<std::string> warnings;
  for (const auto& [name, unit] : units) {
    const auto failure = role_of(name, trial, policy) == Role::only_warns ? failure_of(name, unit) : std::nullopt;
    if (failure) warnings.push_back(*failure + ", but it is new or was not working before the update");
  }
  return warnings;
}

}  // namespace mcd::health
