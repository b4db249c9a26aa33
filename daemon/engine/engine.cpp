#include "daemon/engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "fsops/path.hpp"

namespace mcd::engine {

using namespace lifecycle;
using namespace decision;

namespace {

bool bears_on_pulling(const plan::PathChange& change) {
  const auto is_in = [&](std::string_view path) { return fsops::is_within(change.entry.path, path); };
  return is_in("/etc/containers") || is_in(paths::registry_cas) || is_in("/etc/ostree/remotes.d") ||
         is_in(secrets::kubelet_pull_secret);
}

// The plan's own files may mend a failure, as a new mirror does. Staging then fetches with those in place, and takes
// them back if that fails too.
void download_os(os::System& system, const plan::Plan& plan) {
  try {
    system.download(*plan.os);
  } catch (const std::runtime_error& error) {
    const auto remedy = std::ranges::find_if(plan.changes, bears_on_pulling);
    if (remedy == plan.changes.end()) throw;
    log::warn(fmt::format("{}; going on, to try again with the new {}", error.what(), remedy->entry.path));
  }
}

}  // namespace

Engine::Engine(Environment environment)
    : environment_(std::move(environment)), judge_(node_.services, *environment_.probe) {}

Engine::Next Engine::step() {
  if (job_) job_->work->poll();
  Decision chosen = Wait{};
  try {
    chosen = next_decision();
    if (job_ && !goes_on_through(job_->began_for, chosen)) job_.reset();
    const auto take_any = [&]<typename Step>(const Step& each) {
      if constexpr (is_among<Step, Recover, Download, RunHook, Judge, Reexamine, Reboot>) return take(each);
      return take_own(chosen);
    };
    const auto rest = std::visit(take_any, chosen);
    if (!keeps_lock_after(chosen)) updater_.reset();
    if (rest) return resting(*rest);
  } catch (const std::exception& error) {
    updater_.reset();
    fail(chosen, error);
  }
  return std::nullopt;
}

const DiskFacts& Engine::look() {
  if (std::exchange(seen_, revision_) == revision_) return disk_;
  memory_.validation.reset();
  memory_.prepared.reset();
  memory_.has_reexamined = false;
  const auto lock = updater_ ? nullptr : node_.disk.lock(fsops::Lock::Mode::shared, patience());
  DiskFacts disk;
  disk.runtime = node_.services.runtime();
  disk.phase = Phase::interrupted;
  // A mix of two configs must be undone even when a record is damaged.
  if (node_.disk.journal() != JournalPhase::undo) {
    static_cast<State&>(disk) = node_.disk.load();
    disk.phase = phase_of(disk, disk.runtime);
    disk.last_result = node_.disk.load_result();
  }
  if (is_at_rest(disk.phase)) read_more(disk);
  return disk_ = std::move(disk);
}

Updater& Engine::updater(const std::string& cause) {
  doubt();
  return updater_ ? *updater_ : updater_.emplace(node_, patience(), cause);
}

bool Engine::has_run(const Decision& decision, const std::function<void()>& work) {
  if (!job_) {
    auto& job = job_.emplace(Job{decision, environment_.now()});
    job.work = environment_.start_job([&job, work] {
      try {
        work();
        job.end.emplace();
      } catch (const std::exception&) {
        job.end = std::current_exception();
      }
    });
    job.work->poll();
  }
  const auto end = job_->end;
  if (end) job_.reset();
  if (end && *end) std::rethrow_exception(*end);
  return end.has_value();
}

Engine::Next Engine::take(const Recover& recover) {
  recovered(recover.leave, updater().recover(recover.leave));
  return std::nullopt;
}

Engine::Next Engine::take(const Download& download) {
  if (!job_) downloading();
  if (!has_run(download, [this, plan = update_] { download_os(*node_.os, *plan); })) return Rest{};
  memory_.downloaded = download.request;
  downloaded();
  return std::nullopt;
}

void Engine::forget_hooks() {
  memory_.passed_hooks.clear();
  memory_.slow_hooks.clear();
  hook_wait_.reset();
  have_hooks_begun_ = false;
}

void Engine::forget_hooks_if_ended() {
  if (have_hooks_begun_ && !hooks_.after_update_due()) forget_hooks();
}

// A new reading of the disk would also repeat the validation, so here its one fact about hooks is corrected in place.
Engine::Next Engine::take(const RunHook& run) {
  const auto now = environment_.now();
  if (run.hook == Hook::after_update) {
    // These end what the other hooks began, so a further try must ask those again.
    forget_hooks();
    memory_.passed_hooks.insert(run.hook);
    disk_.is_after_update_due = false;
    log::warn_on_failure("run the after-update hooks", [&] {
      for (const auto& failure : hooks_.run_after_update()) {
        log::warn(failure);
        hook_failed(failure);
      }
    });
    return std::nullopt;
  }
  if (job_ || !hook_wait_ || now >= hook_wait_->ask_again) return ask_hook(run);
  const auto patience = hooks_.policy().degrade_after;
  hook_objects(run.hook, hook_wait_->failure,
               now - hook_wait_->since < patience ? std::nullopt : std::optional(patience));
  return Rest{hook_wait_->ask_again};
}

Engine::Next Engine::ask_hook(const RunHook& run) {
  // Asking a hook may make the after-update hooks due. If it does not, running them does nothing.
  memory_.passed_hooks.erase(Hook::after_update);
  disk_.is_after_update_due = true;
  const auto began = job_ ? job_->began : environment_.now();
  if (!has_run(run, [this, run, plan = plan_for_hooks()] { hook_answer_ = hooks_.ask(run.hook, *plan); }))
    return Rest{};
  const auto now = environment_.now();
  if (hook_answer_ || now - began > std::chrono::seconds(1)) memory_.slow_hooks.insert(run.hook);
  if (!hook_answer_) {
    if (memory_.slow_hooks.contains(run.hook)) hook_has_waited();
    hook_wait_.reset();
    have_hooks_begun_ = hooks_.after_update_due().has_value();
    memory_.passed_hooks.insert(run.hook);
    return std::nullopt;
  }
  if (!hook_wait_) hook_wait_ = {began, now, *hook_answer_};
  // Output that differs each time would cost a write to the Node each time.
  if (hook_wait_->failure.summary != hook_answer_->summary) hook_wait_->failure = *hook_answer_;
  hook_wait_->ask_again = now + health::pause_after(std::chrono::floor<health::Duration>(now - hook_wait_->since));
  return std::nullopt;
}

Engine::Next Engine::take(const Judge& judge) {
  if (job_ || environment_.now() >= judge_again_) {
    if (!has_run(judge, [this, judge] { look_ = judge_.look(judge.trial, environment_.now(), judge.is_ready); })) {
      on_trial(judge.trial, "");
      return Rest{};
    }
    judge_again_ = environment_.now() + look_.look_again_in;
    if (look_.verdict) {
      updater().conclude(judge.trial, *look_.verdict);
    } else if (look_.learned) {
      updater().note(*look_.learned);
    }
    if (is_stale()) return std::nullopt;
  }
  on_trial(judge.trial, look_.waiting_for);
  return Rest{judge_again_};
}

Engine::Next Engine::take(const Reexamine& reexamine) {
  const auto look_once = [this, reexamine] {
    look_ = health::Judge(node_.services, *environment_.probe).look(reexamine.trial, environment_.now());
  };
  if (!has_run(reexamine, look_once)) return Rest{};
  memory_.has_reexamined = true;
  if (look_.verdict && look_.verdict->is_healthy) updater().allow_second_try(reexamine.trial);
  return std::nullopt;
}

// When unsure it goes slower, so whatever fails on the way to a fast reboot only rules that out.
Engine::Next Engine::take(const Reboot& step) {
  auto choice = disk_.pending ? disk_.pending->reboot : plan::RebootChoice();
  choice.pass_over([&](plan::RebootMethod method) -> std::optional<std::string> {
    try {
      if (auto obstacle = node_.services.obstacle_to(method)) return obstacle;
      updater().note_reboot(method);
      reboot(step.why, choice);
      return std::nullopt;
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  });
  if (choice.fast.empty()) reboot(step.why, choice);
  return std::nullopt;
}

void Engine::reboot(const std::string& why, const plan::RebootChoice& choice) {
  using store::TrailEntry;
  const auto how = describe(choice);
  const auto message = choice.was_open() ? fmt::format("{}, by {}", why, how) : why;
  if (choice.was_open()) {
    node_.trail.record({.kind = TrailEntry::Kind::reboot,
                        .outcome = TrailEntry::Outcome::started,
                        .to = disk_.pending->target,
                        .reason = how});
  }
  rebooting(message);
  node_.services.reboot(choice.first(), message);
  memory_.has_asked_for_reboot = true;
}

}  // namespace mcd::engine
