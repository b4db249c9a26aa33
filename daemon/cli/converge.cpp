#include "daemon/cli/converge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/cli/coverage_output.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/preview.hpp"
#include "daemon/cli/request.hpp"
#include "daemon/cli/trial.hpp"
#include "daemon/health/hooks.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/update/boot_units.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/planning.hpp"
#include "daemon/update/preflight.hpp"
#include "daemon/update/privacy.hpp"
#include "daemon/update/records.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "systemd/manager.hpp"

namespace mcd::cli {
namespace {

using rendering::Action;
using update::Outcome;

std::string describe(Outcome::Recovery recovery) {
  if (recovery == Outcome::Recovery::rolled_back) return "rolled back an unfinished transaction";
  return recovery == Outcome::Recovery::completed ? "cleaned up after an unfinished transaction" : "nothing to recover";
}

void print_actions_of(const Outcome& outcome) {
  print_actions("done:", outcome.done);
  // The heading is the name of the JSON field, and scripts look for it.
  print_actions("owed:", outcome.pending);
}

void print_outcome(const Options& options, const plan::Plan& plan, const Outcome& outcome, const Request* request) {
  const auto& name = plan.target.config->name;
  if (plan.is_empty()) {
    print_no_change(options, plan);
  } else {
    print_line((plan.is_repair ? "repaired " : "applied ") + name + exceptions_among(plan.gaps, "applied") + ": " +
                   counted(plan.changes.size(), "path") + " changed",
               Colour::bold);
  }
  print_changes(plan, request != nullptr ? request->sources() : fragments::Sources());
  for (const auto& edit : outcome.edits) print_line(update::describe(edit));
  if (!plan.is_empty()) print_gaps(plan.gaps, "applied");
  if (plan.is_repair && !plan.changes.empty()) {
    print_actions("these may be needed:", plan.actions);
    print_line("nothing was restarted: a program that read a drifted file may still be using it");
  }
  print_actions_of(outcome);
}

void print_outcome_json(const plan::Plan& plan, const Outcome& outcome, const Request* request) {
  auto result = requested_plan_json(plan, outcome.edits, request);
  result["done"] = plan::actions_json(outcome.done);
  result["owed"] = plan::actions_json(outcome.pending);
  print_json(result);
}

// Exit 2 says that the node is as it was, so once it has changed, a report that cannot be written is only a warning.
void report_change(const std::function<void()>& print) {
  try {
    print();
  } catch (const fsops::Error& error) {
    log::warn(error.what());
  }
}

void reboot_if_asked(const update::Machine& machine, const Options& options, const Outcome& outcome) {
  if (!options.reboot || !rendering::has_action(outcome.pending, Action::Type::reboot)) return;
  if (machine.boot_id().empty()) return log::warn("this root is an offline tree, so nothing is rebooted");
  try {
    machine.services().reboot("the applied config needs it");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}; the config is applied: run `mcd-agent recover --reboot`", error.what()));
  }
}

Outcome recover_first(update::Updater& updater) {
  try {
    auto outcome = updater.recover();
    if (outcome.recovery != Outcome::Recovery::nothing) log::info(describe(outcome.recovery));
    return outcome;
  } catch (const update::UpdateFailed& failure) {
    log::warn(fmt::format("an earlier update failed: {}", failure.what()));
    return updater.recover();
  }
}

// Whether a plan made before the lock still holds: every update leaves a record, and the lock made none of its paths.
bool is_first_agent(const update::Machine& machine, const plan::Plan& plan) {
  const auto& root = machine.root();
  const auto lock = root.resolve(paths::lock);
  return root.list(paths::own_directory) == std::vector{fsops::name_of(lock)} &&
         std::none_of(plan.changes.begin(), plan.changes.end(),
                      [&](const auto& change) { return fsops::is_within(lock, change.physical); });
}

// A unit that runs `apply --reboot` at each boot would otherwise reboot for ever.
void refuse_to_repeat_failure(const update::Machine& machine, const plan::Plan& plan) {
  const auto rejected = plan.os ? update::records::load_rejection(machine.root()) : std::nullopt;
  if (!rejected || rejected->target.config != plan.target.config->name) return;
  throw std::runtime_error(
      fmt::format("the last try at the OS of {} failed; mend the cause, then repeat this", rejected->target.config));
}

std::optional<update::Rejection> failed_trial_of(const update::Machine& machine, const plan::Target& target) {
  auto rejected = update::records::load_rejection(machine.root());
  return rejected && !rejected->digest.empty() && rejected->digest == digest_of(target) ? rejected : std::nullopt;
}

void refuse_to_repeat_trial(const update::Machine& machine, const plan::Plan& plan) {
  if (const auto rejected = plan.keeps_config() ? std::nullopt : failed_trial_of(machine, plan.target)) {
    throw std::runtime_error(rejected->reason + ". Change the config, or try it again with `mcd-agent apply --retry`");
  }
}

// A timer that runs `apply` would take the service down at every tick. On a cluster's node, the daemon paces its own
// retries, and a rejection would stop its pool.
void reject_after_failed_action(const update::Machine& machine, const plan::Plan& plan,
                                const update::UpdateFailed& failure) {
  if (!failure.action() || !plan.trial || plan.in_cluster || plan.keeps_config()) return;
  const auto ledger = plan::load_ledger(machine.root()).value_or(plan::Ledger());
  if (plan.previous && plan::came_from_cluster(ledger, plan.previous->config->name)) return;
  machine.parts().store.save_rejection(update::Rejection{.target = plan.target.name(),
                                                         .reason = failure.what(),
                                                         .cause = update::Rejection::Cause::health,
                                                         .digest = digest_of(plan.target)});
}

// A trial that began with a restart is part of the command. Throws when it fails.
void await_verdict(const update::Machine& machine, const plan::Plan& plan, const Outcome& outcome) {
  if (!plan.trial || !has_action(outcome.done, Action::Type::restart)) return;
  try {
    see_trial_through(machine);
  } catch (const loop::Stopped&) {
    return log::warn("the trial goes on in " + update::trial_unit);
  }
  if (const auto rejected = failed_trial_of(machine, plan.target)) throw std::runtime_error(rejected->reason);
}

class Convergence {
 public:
  Convergence(const update::Machine& machine, const Options& options, const std::function<plan::Plan()>& make_plan,
              const Request* request)
      : machine_(machine), options_(options), make_plan_(make_plan), request_(request) {}

  Outcome run() {
    recording_refusal([&] {
      lock_and_plan();
      log::warn_each(plan_->warnings);
      if (!plan_->is_empty()) prepare();
    });
    if (!plan_->is_empty()) apply();
    report_change([&] {
      if (options_.wants_json()) return print_outcome_json(*plan_, outcome_, request_);
      print_outcome(options_, *plan_, outcome_, request_);
    });
    reboot_if_asked(machine_, options_, outcome_);
    return std::move(outcome_);
  }

 private:
  // This is for the steps before the Updater's, since that keeps the trail itself.
  void recording_refusal(const std::function<void()>& step) const {
    try {
      step();
    } catch (const std::runtime_error& error) {
      record_refusal(machine_, error.what(), wanted());
      throw;
    }
  }

  plan::TargetName wanted() const {
    if (plan_) return plan_->target.name();
    return {request_ != nullptr && request_->named() ? request_->named()->name : ""};
  }

  void lock_and_plan() {
    const auto& root = machine_.root();
    // Taking the lock is the first write to a new root, and a plan that is refused or empty must write nothing.
    if (!root.inspect(paths::lock)) {
      try {
        plan_ = make_plan_();
        if (!plan_->is_empty()) update::check_feasible(machine_, *plan_);
      } catch (const std::runtime_error&) {
        // Another agent has begun meanwhile, so this plan may have seen half of its work.
        if (!root.inspect(paths::lock)) throw;
      }
    }
    if (plan_ && plan_->is_empty() && !root.inspect(paths::own_directory)) return update::close_records(root);

    const bool planned_alone = plan_ && !root.inspect(paths::lock);
    updater_.emplace(machine_.parts(), options_.patience());
    const bool was_rejected = update::records::load_rejection(root).has_value();
    outcome_ = recover_first(*updater_);
    if (!planned_alone || !is_first_agent(machine_, *plan_)) plan_ = make_plan_();
    if (!was_rejected) refuse_to_repeat_failure(machine_, *plan_);
    if (!options_.retry) refuse_to_repeat_trial(machine_, *plan_);
  }

  // Each of these may take minutes, so the plan is made again.
  void prepare() {
    if (plan_->os) {
      update::check_feasible(machine_, *plan_);
      update::download_os(machine_, *plan_);
      plan_ = make_plan_();
    }
    if (options_.reboot && has_action(plan_->actions, Action::Type::reboot) && has_hooks(health::Hook::before_reboot)) {
      updater_.reset();
      wait_for_before_reboot_hooks(machine_, *plan_);
      lock_and_plan();
    }
  }

  bool has_hooks(health::Hook hook) const { return hooks_.has_programs(hook) && !machine_.boot_id().empty(); }

  void apply() {
    if (loop::stop_requested()) throw loop::Stopped();
    if (!plan_->is_repair && !machine_.boot_id().empty()) {
      recording_refusal([&] { hooks_.remember(*plan_); });
    }
    try {
      outcome_ = updater_->apply(*plan_);
    } catch (const update::UpdateFailed& failure) {
      log::warn_on_failure("record the failure", [&] { reject_after_failed_action(machine_, *plan_, failure); });
      throw;
    }
    updater_.reset();
    await_verdict(machine_, *plan_, outcome_);
  }

  const update::Machine& machine_;
  const Options& options_;
  const std::function<plan::Plan()>& make_plan_;
  const Request* request_;
  const health::Hooks hooks_{machine_.root(), {}};
  std::optional<update::Updater> updater_;
  std::optional<plan::Plan> plan_;
  Outcome outcome_;
};

}  // namespace

void record_refusal(const update::Machine& machine, const std::string& reason, const plan::TargetName& wanted) {
  update::TrailEntry entry{.outcome = update::TrailEntry::Outcome::refused, .to = wanted, .reason = reason};
  try {
    if (const auto current = update::load_current(machine.root())) entry.from = current->name();
  } catch (const std::runtime_error& error) {
    log::debug(error.what());  // That may be the very reason.
  }
  machine.trail().record(std::move(entry));
}

Outcome converge(const update::Machine& machine, const Options& options, const std::function<plan::Plan()>& make_plan,
                 const Request* request) {
  loop::defer_stop_signals();
  try {
    auto outcome = Convergence(machine, options, make_plan, request).run();
    run_after_update_hooks(machine);
    return outcome;
  } catch (const std::runtime_error&) {
    run_after_update_hooks(machine);
    throw;
  }
}

Outcome recover_and_report(const update::Machine& machine, const Options& options) {
  loop::defer_stop_signals();
  Outcome outcome;
  std::optional<update::Updater> updater;
  if (machine.root().inspect(paths::own_directory)) {
    const bool was_unfinished = machine.transaction().phase().has_value();
    try {
      updater.emplace(machine.parts(), options.patience());
      if (options.abandon && machine.transaction().phase()) {
        log::warn("set the journal aside as " + updater->abandon_journal() +
                  "; the files may be a mix of two configs until the next apply");
      }
      outcome = updater->recover(options.skip_os ? update::Leave::os_and_services : update::Leave::nothing);
    } catch (const std::runtime_error& error) {
      // An update that was taken back has its own entry.
      if (dynamic_cast<const update::UpdateFailed*>(&error) == nullptr) {
        using Entry = update::TrailEntry;
        machine.trail().record(
            {.kind = Entry::Kind::recovery, .outcome = Entry::Outcome::failed, .reason = error.what()});
      }
      // The kubelet requires the boot's recovery, and only a mix of two configs is reason to hold it back.
      if (!options.skip_os || machine.transaction().phase() == fsops::Transaction::Phase::undo) throw;
      log::warn(fmt::format("{}; the files are those of one config, so services may start", error.what()));
    }
    // systemd has read the units as the interruption left them.
    if (options.skip_os && (was_unfinished || outcome.changed_files) && !machine.boot_id().empty()) {
      log::warn_on_failure("have systemd read its units again", [&] {
        systemd::Manager manager(machine.root());
        manager.daemon_reload();
        manager.extend_boot();
      });
    }
  }
  if (options.wants_json()) {
    constexpr std::array names{"nothing", "rolled-back", "completed"};
    print_json({{"recovery", names.at(static_cast<std::size_t>(outcome.recovery))},
                {"done", plan::actions_json(outcome.done)},
                {"owed", plan::actions_json(outcome.pending)}});
  } else {
    print_line(describe(outcome.recovery));
    print_actions_of(outcome);
  }
  reboot_if_asked(machine, options, outcome);
  return outcome;
}

}  // namespace mcd::cli
