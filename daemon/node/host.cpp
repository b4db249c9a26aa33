#include "daemon/node/host.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "daemon/node/auto_repair.hpp"
#include "daemon/node/configs.hpp"
#include "daemon/node/decision.hpp"
#include "daemon/node/drift_monitor.hpp"
#include "daemon/node/host_chores.hpp"
#include "daemon/node/update_events.hpp"
#include "daemon/node/upstream_daemon.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/planning.hpp"
#include "daemon/update/preflight.hpp"
#include "fsops/durable.hpp"

namespace mcd::node {
namespace {

using plan::Check;
using plan::Plan;
using plan::Target;
using rendering::Action;
using update::Updater;
using Kind = UpdateRequest::Kind;

// Long work that has stalled raises no event, and the daemon's timers must still come due.
class Ticker {
 public:
  Ticker() { tick(); }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

 private:
  void tick() {
    timer_ = loop::Source::after(std::chrono::seconds(1), [this] { tick(); });
  }

  loop::Source timer_;
};

class RealHost final : public Host {
 public:
  RealHost(const update::Machine& machine, Events& events, metrics::Metrics& metrics, const health::Outside& outside,
           bool strict)
      : machine_(machine),
        root_(machine.root()),
        events_(events),
        metrics_(metrics),
        drift_(machine, events, metrics, strict, Attribution::Keep::on_disk),
        auto_repair_(events),
        hooks_(root_, outside.scrub),
        probe_(health::make_probe(machine, outside)),
        judge_(machine.services(), *probe_) {}

  DiskFacts read() override {
    // First, so that a failure below does not leave the news standing.
    drift_.forget_news();
    const auto lock = machine_.lock_shared(std::nullopt);
    disk_ = {.phase = update::Phase::interrupted, .boot_id = machine_.boot_id()};
    // A mix of two configs must be undone even when a record is damaged.
    if (machine_.store().journal() == update::JournalPhase::undo) return disk_;
    auto state = machine_.store().load();
    disk_.phase = phase_of(state, disk_.boot_id);
    disk_.pending = std::move(state.pending);
    disk_.rejected = std::move(state.rejected);
    disk_.trial = std::move(state.trial);
    disk_.last_result = machine_.store().load_result();
    if (!is_at_rest(disk_.phase)) return disk_;

    warnings_.clear();
    const plan::Config known = held_ ? held_->config : nullptr;
    held_ = update::load_current_or_copy(root_, warnings_, known);
    if (held_) disk_.held = held_->name();
    disk_.is_recorded = held_ && warnings_.empty();
    disk_.is_new = is_new_node(root_);
    disk_.is_from_cluster = held_ && is_from_cluster(root_, *held_);
    disk_.is_forced = root_.exists(paths::force_file);
    disk_.is_after_update_due = !disk_.boot_id.empty() && hooks_.is_after_update_due();
    // It takes a call to systemd, and can become true only when currentconfig changes.
    if (held_ && (held_->config != known || is_upstreams_)) is_upstreams_ = is_upstreams_of_this_boot(machine_, *held_);
    disk_.is_upstreams_of_this_boot = is_upstreams_ && disk_.is_recorded && !disk_.is_new;
    const bool reboots = disk_.daemon_reboots() || must_reboot_to_go_back(disk_.trial, disk_.pending);
    disk_.is_shutting_down = reboots && machine_.services().is_shutting_down();
    return disk_;
  }

  bool has_changed() override { return drift_.has_changed(); }

  void release_memory() override {
    update_.reset();
    ::malloc_trim(0);
  }

  update::Parts parts() override { return machine_.parts(); }
  std::map<std::string, std::string> seed() override { return initial_fields(root_); }
  void prepare_host(bool runs_etcd) override { node::prepare_host(machine_, runs_etcd); }

  bool adopt(const std::optional<FetchedConfig>& config, const std::string& image) override {
    log::warn_each(warnings_);
    const Target target = config ? Target{held_config_from(config->bytes, root_, config->name), image} : held_.value();
    Updater updater(machine_.parts(), std::nullopt, "adopted the config that the node already held");
    std::vector<std::string> warnings;
    const auto now = update::load_current_or_copy(root_, warnings);
    if (machine_.store().journal() || (now && !(held_ && same_content(*now, *held_)))) return false;
    if (const auto plan = update::plan_adoption(machine_, target); !plan.is_empty()) run(updater, plan);
    return true;
  }

  std::optional<Validation> validate() override {
    const auto lock = machine_.lock_shared(std::nullopt);
    if (!is_as_read()) return std::nullopt;
    Validation result;
    // Until the daemon's reboot the booted OS is rightly the old one, and it cannot change under a running process.
    const bool checks_os = !disk_.daemon_reboots() && valid_os_ != disk_.held;
    try {
      findings_ = drift_.check(*held_, checks_os ? Check::paths_and_os : Check::paths);
      result.has_wrong_os = std::any_of(findings_.begin(), findings_.end(), is_of_the_os);
      if (checks_os && !result.has_wrong_os) {
        valid_os_ = disk_.held;
        end_provisioning(root_);
      }
      result.is_repairable = auto_repair_.select(findings_);
      result.may_pass = auto_repair_.is_holding_back();
      result.refusal = drift_.refusal(*held_, findings_);
    } catch (const std::exception& error) {
      findings_.clear();
      result = {.refusal = error.what(), .may_pass = true};
    }
    drift_.pace(result.refusal);
    return result;
  }

  void publish_drift(bool is_moot) override {
    auto findings = findings_;
    for (auto& finding : findings) {
      if (is_moot && drift_.degrades(finding)) finding.severity = plan::Finding::Severity::warn;
    }
    drift_.publish(*held_, findings);
  }

  void repair() override {
    Updater updater(machine_.parts(), std::nullopt, "the drift policy asks for it");
    if (is_as_read()) auto_repair_.run(machine_, updater, *held_);
  }

  std::string repair_all() override {
    Updater updater(machine_.parts(), std::nullopt, "a request on the Node asks for it");
    std::vector<std::string> warnings;
    const auto current = update::load_current_or_copy(root_, warnings);
    if (!current) throw std::runtime_error("the node has no current config");
    const auto plan = update::plan_repair(machine_, *current, {"/"});
    if (!plan.is_empty()) run(updater, plan);
    return fmt::format("put {} of the paths of {} right, and restarted nothing", plan.changes.size(),
                       current->config->name);
  }

  void set_forced(bool is_forced) override {
    if (!is_forced) return fsops::remove_tree(root_, paths::force_file);
    // A crash in between repeats both, as the request still stands.
    Updater(machine_.parts(), std::nullopt).set_damage_aside();
    fsops::write_file(root_, paths::force_file, "", fsops::owned_by_us(0644));
  }

  std::optional<Prepared> prepare(const UpdateRequest& request, const std::optional<FetchedConfig>& config,
                                  const rendering::DisruptionPolicy& policy) override {
    const auto lock = machine_.lock_shared(std::nullopt);
    if (!is_as_read()) return std::nullopt;
    if (request.kind == Kind::preview) {
      try {
        return assess(request, make_plan({request, config_for(request, config), policy}));
      } catch (const std::exception& error) {
        if (std::exchange(preview_error_, error.what()) != error.what()) {
          log::warn(fmt::format("cannot tell whether {} ends the drift: {}", request.target.config, error.what()));
        }
        return Prepared{.request = request, .drift_refusal = error.what(), .may_pass = true};
      }
    }

    auto next = std::make_shared<Update>(Update{request, config_for(request, config), policy});
    next->plan = make_plan(*next);
    auto prepared = assess(request, next->plan);
    if (outdates_validation(prepared)) return std::nullopt;
    if (!prepared.drift_refusal.empty()) {
      events_.warning("PreflightConfigDriftCheckFailed", prepared.drift_refusal);
    } else {
      update::check_feasible(machine_, next->plan);
    }
    if (std::exchange(warned_of_, request.target) != request.target) {
      log::warn_each(next->plan.target.config->warnings);
      log::warn_each(next->plan.warnings);
      for (const auto& gap : next->plan.gaps) {
        if (!is_routine(gap)) log::warn(describe_unapplied(gap));
      }
    }
    update_ = std::move(next);
    return prepared;
  }

  void download() override {
    const auto kept = update_;  // The daemon may prepare another during the waits.
    const Ticker ticker;
    update::download_os(machine_, kept->plan);
  }

  std::optional<update::Outcome> apply(const plan::TrialTerms& terms,
                                       const std::function<bool(const Prepared&)>& confirm) override {
    Updater updater(machine_.parts(), std::nullopt);
    if (!is_as_read() || find_upstream_daemon(root_)) return std::nullopt;
    const auto& request = update_->request;
    auto plan = make_plan(*update_);
    const auto prepared = assess(request, plan);
    if (outdates_validation(prepared) || !confirm(prepared)) return std::nullopt;
    plan.trial = terms;
    if (!disk_.boot_id.empty()) hooks_.remember(plan);
    end_provisioning(root_);
    valid_os_.reset();
    const bool is_forced = request.kind == Kind::forced;
    drift_.pause_for(plan.target);
    const UpdateEvents events(events_, plan);
    auto outcome = run(updater, plan, [&] {
      if (is_forced) fsops::remove_tree(root_, paths::force_file);
    });
    events.applied(outcome);
    return outcome;
  }

  std::optional<health::ProgramFailure> ask_hook(health::Hook hook, bool is_prepared) override {
    const Ticker ticker;
    if (const auto kept = update_; is_prepared) return hooks_.ask(hook, kept->plan);
    return hooks_.ask(hook, {.target = *held_, .in_cluster = true, .actions = disk_.pending->actions});
  }

  void run_after_update() override {
    for (const auto& failure : hooks_.run_after_update()) {
      log::warn(failure);
      events_.warning("HookFailed", failure);
    }
  }

  plan::HookPolicy hook_policy() override { return plan::load_settings_or_defaults(root_).hooks; }

  health::Look judge(health::Judge::Clock::time_point now, bool is_ready) override {
    const Ticker ticker;
    const auto trial = *disk_.trial;  // The daemon may read the disk again during the waits.
    return judge_.look(trial, now, is_ready);
  }

  void accept_boot(const std::string& node_name) override { node::accept_boot(machine_, metrics_, node_name); }

 private:
  struct Update {
    UpdateRequest request;
    plan::Config config;  // As `prepare` got it.
    rendering::DisruptionPolicy policy;
    Plan plan;
  };

  bool is_as_read() const {
    const auto state = machine_.store().load();
    return phase_of(state, disk_.boot_id) == disk_.phase && is_still_current(root_, *held_);
  }

  // Null for an unfinished update whose start is not known.
  plan::Config config_for(const UpdateRequest& request, const std::optional<FetchedConfig>& config) const {
    const bool is_unfinished = request.kind == Kind::unfinished;
    if (!config) return is_unfinished && request.from.empty() ? nullptr : held_->config;
    return (is_unfinished ? config_or_none : config_from)(config->bytes, root_, config->name);
  }

  Plan make_plan(const Update& next) const {
    const auto& request = next.request;
    if (request.kind == Kind::unfinished) {
      return update::plan_rest_of_update(machine_, *held_, next.config,
                                         disk_.is_upstreams_of_this_boot ? &next.policy : nullptr);
    }
    return update::plan_update(
        machine_, {next.config, request.target.image},
        {.policy = next.policy, .in_cluster = true, .force_reboot = request.kind == Kind::forced});
  }

  Prepared assess(const UpdateRequest& request, const Plan& plan) {
    Prepared prepared{request, plan.os.has_value(), has_action(plan.actions, Action::Type::drain),
                      has_action(plan.actions, Action::Type::reboot)};
    if (const auto* action = first_for_systemd(plan.actions)) prepared.needs_systemd_for = describe(*action);
    if (request.kind == Kind::forced || request.kind == Kind::unfinished) return prepared;
    // An OS update that is under way or was given up leaves the OS short of the config, and this update mends that.
    const bool checks_os = !disk_.rejected && !disk_.pending && !disk_.is_new && valid_os_ != disk_.held;
    prepared.drift_refusal = drift_.refusal_before(plan, *held_, checks_os ? Check::paths_and_os : Check::paths);
    return prepared;
  }

  // The metrics, the events and the trail follow the validation. So when an update is refused for drift that came after
  // it, the node is validated again first. That happens once in a row, in case the two keep disagreeing.
  bool outdates_validation(const Prepared& prepared) {
    const bool disagrees = !prepared.drift_refusal.empty() && drift_.refusal(*held_, findings_).empty();
    const bool disagreed = std::exchange(has_disagreed_, disagrees);
    return disagrees && !disagreed;
  }

  update::Outcome run(Updater& updater, const Plan& plan, const std::function<void()>& committed = {}) {
    log::milestone("applying " + plan.target.config->name);
    for (const auto& change : plan.changes) log::info(fmt::format("{} {}", to_string(change.verb), change.entry.path));
    return updater.apply(plan, [&](const std::vector<update::KeptEdit>& edits) {
      for (const auto& edit : edits) {
        log::warn(update::describe(edit));
        events_.normal("EditKept", update::describe(edit));
      }
      if (committed) committed();
    });
  }

  const update::Machine& machine_;
  const fsops::Root& root_;
  Events& events_;
  metrics::Metrics& metrics_;
  DriftMonitor drift_;
  AutoRepair auto_repair_;
  health::Hooks hooks_;
  std::unique_ptr<health::Probe> probe_;
  health::Judge judge_;

  DiskFacts disk_;
  std::optional<Target> held_;
  std::vector<std::string> warnings_;  // Of reading `held_`.
  bool is_upstreams_ = false;
  Findings findings_;
  bool has_disagreed_ = false;  // The last check before an update, with `findings_`.
  std::optional<TargetName> valid_os_;
  std::shared_ptr<const Update> update_;
  TargetName warned_of_;
  std::string preview_error_;
};

}  // namespace

std::unique_ptr<Host> make_host(const update::Machine& machine, Events& events, metrics::Metrics& metrics,
                                const health::Outside& outside, bool strict) {
  return std::make_unique<RealHost>(machine, events, metrics, outside, strict);
}

}  // namespace mcd::node
