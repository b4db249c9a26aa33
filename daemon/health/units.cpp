#include "daemon/health/units.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/text.hpp"

namespace mcd::health {
namespace {

using lifecycle::Trial;
using systemd::UnitState;
using Activity = UnitState::Activity;
using Kind = Obstacle::Kind;

// A unit that has crashed is watched this many times as long.
constexpr int watches_after_a_crash = 4;
constexpr unsigned restarts_of_a_crash_loop = 3;
constexpr std::chrono::seconds patience_with_a_node_service{30};
// People depend on these to reach or run a node, so it must not lose them even to a new OS.
constexpr std::string_view essential =
    "ssh sshd NetworkManager systemd-networkd systemd-resolved ovs-vswitchd ovsdb-server chrony chronyd crio kubelet "
    "dbus dbus-broker systemd-journald systemd-logind systemd-udevd";

std::string stem_of(const std::string& unit) { return unit.substr(0, unit.find_first_of("@.")); }

// One unit, as this trial sees it.
class Witness {
 public:
  Witness(const std::string& name, const UnitState& unit, const Sighting& sighting)
      : name_(name), unit_(unit), seen_(sighting), trial_(sighting.trial) {}

  std::optional<Obstacle> obstacle() const {
    const bool counts = !excuse();
    if (auto what = failure()) {
      if (!counts) return std::nullopt;
      return Obstacle{is_final() ? Kind::final : is_dropped() ? Kind::slow : Kind::failing, std::move(*what), name_};
    }
    if (unit_.activity == Activity::running) {
      const auto watch = seen_.policy.watch * (unit_.restarts > 0 ? watches_after_a_crash : 1);
      const auto left = watch - unit_.running_for;
      if (left <= Duration::zero() || (unit_.restarts > 0 && !counts)) return std::nullopt;
      if (unit_.restarts == 0) return Obstacle{.kind = Kind::watching, .may_pass_in = left};
      return Obstacle{loops() ? Kind::final : Kind::failing, name_ + " keeps restarting", name_, "", left};
    }
    if (!counts) return std::nullopt;
    if (unit_.activity == Activity::starting) {
      if (!is_plain_job()) return Obstacle{Kind::slow, name_ + " has not finished starting", name_};
      return seen_.is_booting ? std::optional(Obstacle{Kind::watching}) : std::nullopt;
    }
    const bool is_missed = must_run() || (is_required() && unit_.activity != Activity::ended);
    return is_missed ? std::optional(Obstacle{Kind::slow, name_ + " is not running", name_}) : std::nullopt;
  }

  std::optional<std::string> warning() const {
    const auto what = failure();
    const auto why = excuse();
    if (what && why) return fmt::format("{}, but {}", *what, *why);
    const bool lingers = unit_.activity == Activity::starting && is_plain_job() && trial_.working_units.contains(name_);
    return lingers ? std::optional(name_ + " is still running") : std::nullopt;
  }

  // The job whose failure makes this one count against the update.
  std::optional<std::string> failed_job(const lifecycle::UnitStates& units) const {
    if (trial_.boots == 0 || !failure() || excuse()) return std::nullopt;
    if (is_plain_job()) return name_;
    const auto required = units.find(unit_.failed_requirement);
    const bool is_job = required != units.end() && required->second.is_job;
    return is_job && trial_.working_units.contains(required->first) ? std::optional(required->first) : std::nullopt;
  }

 private:
  bool must_run() const { return name_ == kubelet_unit && !trial_.terms.node.empty(); }
  bool is_required() const { return must_run() || seen_.policy.required.contains(name_); }
  bool was_run_by_update() const {
    return trial_.boots == 0 && std::ranges::count(trial_.actions, name_, &rendering::Action::service) > 0;
  }
  // A path unit that failed with its service is judged as a job, since that service may never have run before.
  bool is_plain_job() const {
    const bool is_job = unit_.is_job || trial_.ended_units.contains(name_) || !unit_.result_of_service.empty();
    return is_job && !is_required() && !was_run_by_update();
  }
  // The boot wants it, and has no job for it.
  bool is_dropped() const { return unit_.is_meant_to_start && seen_.wanted.contains(name_); }
  bool is_down() const { return unit_.activity == Activity::failed || unit_.activity == Activity::ended; }
  bool is_hindered_by_a_stop() const { return seen_.stopped.contains(unit_.failed_requirement); }
  // By someone, who may have stopped a unit that it is bound to. Not by that unit's crash.
  bool was_stopped() const {
    return is_down() && (unit_.hindrance.empty() ? seen_.stopped.contains(name_) : is_hindered_by_a_stop());
  }

  std::optional<std::string> failure() const {
    const auto result = unit_.result.empty() ? "" : " with result " + unit_.result;
    if (unit_.activity == Activity::failed) return fmt::format("{} has failed{}", name_, result);
    if (unit_.activity == Activity::restarting) return name_ + " keeps restarting";
    if (unit_.is_missing && trial_.quadlets.contains(name_)) return name_ + " is gone, as podman refuses its quadlet";
    if (unit_.activity == Activity::ended) {
      const bool was_taken_down = !unit_.hindrance.empty() && !trial_.ended_units.contains(name_);
      return was_taken_down ? std::optional(fmt::format("{} has stopped: {}", name_, unit_.hindrance)) : std::nullopt;
    }
    // After a boot, one that nothing wants any more is free to lack what it requires.
    const bool matters = trial_.boots == 0 || is_dropped() || !trial_.working_units.contains(name_);
    if (!unit_.hindrance.empty() && matters) return fmt::format("{} cannot start: {}", name_, unit_.hindrance);
    if (!is_dropped()) return std::nullopt;
    return name_ + (seen_.has_cycle ? " was never started, as happens in an ordering cycle" : " was never started");
  }

  // Why its failure is no evidence against the update.
  std::optional<std::string_view> excuse() const {
    if (is_required()) return std::nullopt;
    if (!trial_.working_units.contains(name_)) return "it is new or was not working before the update";
    if (was_stopped()) return "someone stopped it";
    const bool could_start = unit_.hindrance.empty() || is_hindered_by_a_stop();
    if (is_dropped() && could_start && !seen_.has_cycle) return "someone cancelled its start";
    // At its start limit, a service keeps the result of its last run if that failed.
    if (unit_.result_of_service == "start-limit-hit" || unit_.result_of_service == "success")
      return "it only started its service too often";
    if (is_plain_job()) {
      if (trial_.boots == 0) return "it is a job that the update did not run";
      if (unit_.result == "start-limit-hit") return "it is a job that was started too often";
      if (unit_.result == "timeout" || unit_.result_of_service == "timeout")
        return "it is a job, and may only have waited for the world outside";
      if (unit_.source != UnitState::Source::local) return "it is a job of the OS";
      if (trial_.has_had_second_boot() && !trial_.doubted_jobs.contains(name_)) return "it worked in the last boot";
    }
    if (rendering::has_word(essential, stem_of(name_)) || unit_.is_missing) return std::nullopt;
    // systemd counts only its own restarts. CRI-O restarts irqbalance for each container that has processors to itself.
    // A local unit is not excused, since it may share the restarts of a new one that it requires.
    if (unit_.result == "start-limit-hit" && unit_.restarts == 0 && unit_.source == UnitState::Source::os)
      return "someone restarted it too often";
    if (trial_.changes_image && unit_.source == UnitState::Source::os) return "only the new OS image ships it";
    if (trial_.boots > 0 && !seen_.wanted.contains(name_) && !unit_.has_trigger) return "the boot does not start it";
    return std::nullopt;
  }

  const Past& past() const { return seen_.pasts.at(name_); }

  // After a restart the node may be carrying workloads, so a crash loop is not waited out.
  bool loops() const {
    return trial_.boots == 0 && unit_.restarts >= past().restarts_at_first + restarts_of_a_crash_loop;
  }

  // Another service may exit until something outside answers. The programs of the kubelet and CRI-O wait without
  // exiting, but a command before them may not: an on-premises kubelet's ExecCondition fails until DNS is set up.
  bool is_node_service_that_cannot_start() const {
    const bool was_steady = trial_.working_units.contains(name_) && !trial_.restarted_units.contains(name_);
    return (must_run() || name_ == "crio.service") && was_steady && !seen_.policy.timeout &&
           past().exits.size() > restarts_of_a_crash_loop && unit_.program_exited_at > 0 &&
           seen_.since_boot >= patience_with_a_node_service;
  }

  // In a boot, units fail until what they need is there, and a timer, a path or a socket may start one again.
  bool is_final() const {
    if (was_stopped() || unit_.awaits_requirement) return false;
    if (trial_.boots == 0) return loops() || is_down();
    if (seen_.is_booting) return false;
    if (unit_.activity == Activity::restarting) return is_node_service_that_cannot_start();
    return is_plain_job() || !unit_.has_trigger;
  }

  const std::string& name_;
  const UnitState& unit_;
  const Sighting& seen_;
  const Trial& trial_;
};

}  // namespace

std::set<std::string> units_of(const Trial& trial, const plan::HealthPolicy& policy) {
  auto units = policy.required;
  units.insert(trial.working_units.begin(), trial.working_units.end());
  units.insert(trial.other_units.begin(), trial.other_units.end());
  if (!trial.terms.node.empty()) units.insert(kubelet_unit);
  std::erase_if(units, [&](const auto& unit) { return policy.ignored.contains(unit); });
  return units;
}

void remember(Pasts& pasts, const std::string& name, const UnitState& unit) {
  auto& past = pasts.try_emplace(name, Past{unit.restarts}).first->second;
  if (unit.program_exited_at > 0) past.exits.insert(unit.program_exited_at);
}

Testimony testimony_of(const lifecycle::UnitStates& units, const Sighting& sighting) {
  Testimony testimony;
  for (const auto& [name, unit] : units) {
    const Witness witness(name, unit, sighting);
    if (auto warning = witness.warning()) testimony.warnings.push_back(std::move(*warning));
    if (auto job = witness.failed_job(units)) testimony.failed_jobs.insert(std::move(*job));
    auto obstacle = witness.obstacle();
    if (!obstacle) continue;
    testimony.unsettled.insert(name);
    if (unit.activity == Activity::failed) testimony.maybe_stopped.insert(name);
    if (!unit.failed_requirement.empty()) testimony.maybe_stopped.insert(unit.failed_requirement);
    const auto rank = [](const Obstacle& each) { return std::pair(each.kind, each.may_pass_in); };
    if (!testimony.worst || rank(*obstacle) > rank(*testimony.worst)) testimony.worst = std::move(obstacle);
  }
  return testimony;
}

std::string evidence_against(const Trial& trial, const std::string& unit) {
  if (!trial.working_units.contains(unit) || trial.changed_paths.empty()) return "";
  // Nothing says which files a unit reads, so those that bear its name come first.
  auto stem = stem_of(unit);
  if (stem.size() > 3 && stem.ends_with('d')) stem.pop_back();
  auto paths = trial.changed_paths;
  std::stable_partition(paths.begin(), paths.end(), [&](const auto& path) { return path.find(stem) != path.npos; });
  constexpr std::size_t most_named = 3;
  const bool has_more = paths.size() > most_named;
  if (has_more) paths.resize(most_named);
  for (auto& path : paths) path = text::truncated(text::printable(path), 120);
  return fmt::format("; it worked before the update, which changed {}{}", text::joined(paths, ", "),
                     has_more ? " and more" : "");
}

}  // namespace mcd::health
