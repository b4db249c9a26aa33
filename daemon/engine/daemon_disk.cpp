// The daemon's steps on the disk. None of these chooses what comes next.
#include <fmt/core.h>

#include <algorithm>

#include "daemon/engine/daemon.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/engine/reporter.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::engine {

using namespace std::chrono_literals;
using namespace lifecycle;
using namespace decision;
using Kind = UpdateRequest::Kind;
using Mark = host::Disk::Mark;

// A local command may have come between the last look and the lock.
bool Daemon::is_as_read() {
  const auto [now, warnings] = node_.disk.load_current(current_.target->config);
  const bool is_same = phase_of(node_.disk.load(), disk_.runtime) == disk_.phase && now && warnings.empty() &&
                       same_content(*now, *current_.target);
  if (!is_same) doubt();
  return is_same;
}

Engine::Next Daemon::take(const PrepareHost&) {
  memory_.has_prepared_host = true;
  chores_.prepare_host(cluster_->runs_etcd);
  return std::nullopt;
}

Engine::Next Daemon::take(const Adopt& adopt) {
  auto target = current_.target;
  if (const auto& name = adopt.from_cluster) {
    const auto fetched = control_plane_.config(name->config);
    if (!fetched.value) return wait_for_answer(fetched.waiting_for);
    target = {chores_.config(name->config, *fetched.value, Chores::Missing::is_held), name->image};
  }
  log::warn_each(current_.warnings);
  auto& writer = updater("adopted the config that the node already held");
  const auto now = node_.disk.load_current().target;
  if (node_.disk.journal() || (now && !(current_.target && same_content(*now, *current_.target)))) return std::nullopt;
  if (const auto plan = make_plan(node_, target.value(), plan::intent::Adopt()); !plan.is_empty()) commit(writer, plan);
  memory_.has_adopted = true;
  return std::nullopt;
}

Engine::Next Daemon::take(const Validate&) {
  const auto lock = node_.disk.lock(fsops::Lock::Mode::shared, std::nullopt);
  if (!is_as_read()) return std::nullopt;
  auto& result = memory_.validation.emplace();
  // Until the daemon's reboot the booted OS is rightly the old one.
  const bool has_os = !disk_.daemon_reboots() && checks_os();
  try {
    findings_ = drift_.check(*current_.target, has_os ? plan::Check::paths_and_os : plan::Check::paths);
    result.has_wrong_os = std::ranges::any_of(findings_, drift::is_of_the_os);
    if (has_os && !result.has_wrong_os) {
      node_.disk.clear(Mark::provisioning);
      valid_os_ = disk_.held->name;
    }
    result.is_repairable = auto_repair_.select(findings_, environment_.now());
    if (auto_repair_.is_holding_back()) look_again_ = environment_.now() + 1min;
    result.drift = drift_.refusal(*current_.target, findings_);
  } catch (const std::exception& error) {
    findings_.clear();
    result = {Blocked{error.what()}};
    look_again_ = environment_.now() + 1min;
  }
  drift_.watch().pace(result.drift ? result.drift->reason : "");
  return std::nullopt;
}

Engine::Next Daemon::take(const Repair&) {
  auto& writer = updater("the drift policy asks for it");
  if (is_as_read()) auto_repair_.run(node_, writer, *current_.target, environment_.now());
  return std::nullopt;
}

Engine::Next Daemon::take(const Prepare& step) {
  const auto& request = step.request;
  const bool is_unfinished = request.kind == Kind::unfinished;
  const bool is_preview = request.kind == Kind::preview;
  const auto name = is_unfinished ? request.from : request.target.config;
  const bool is_fetched = name && name != disk_.held->name.config;
  const auto fetched = is_fetched ? control_plane_.config(*name) : Fetched<std::optional<std::string>>();
  auto policy = control_plane_.policy();
  if (is_fetched && !fetched.value) return wait_for_answer(fetched.waiting_for);
  if (!policy.value) return wait_for_answer(policy.waiting_for);
  if (policy.value->is_lagging && !is_preview) {
    if (!std::exchange(memory_.is_held_up, true)) return std::nullopt;
    if (!look_again_) look_again_ = environment_.now() + 2s;
    return take(Wait{Wait::For::policy});
  }
  memory_.is_held_up = false;

  memory_.prepared.reset();
  const auto lock = node_.disk.lock(fsops::Lock::Mode::shared, std::nullopt);
  if (!is_as_read()) return std::nullopt;
  try {
    auto config = name ? current_.target->config : nullptr;
    using Missing = Chores::Missing;
    if (is_fetched)
      config = chores_.config(*name, *fetched.value, is_unfinished ? Missing::is_null : Missing::is_error);
    prepare(request, config, std::move(policy.value->policy));
  } catch (const std::exception& error) {
    if (!is_preview) throw;
    if (std::exchange(preview_error_, error.what()) != error.what()) {
      log::warn(fmt::format("cannot tell whether {} ends the drift: {}", request.target.config, error.what()));
    }
    memory_.prepared = {.request = request, .drift = Blocked{error.what()}};
    look_again_ = environment_.now() + 1min;
  }
  return std::nullopt;
}

// `config` is the target's, or for an unfinished update the one that it started from.
void Daemon::prepare(const UpdateRequest& request, const plan::Config& config, rendering::DisruptionPolicy policy) {
  plan::Target target{config, request.target.image};
  plan::Intent intent;
  if (request.kind == Kind::unfinished) {
    target = *current_.target;
    const bool has_actions = disk_.held->record == Held::Record::by_upstream_now;
    intent = plan::intent::Finish{config, has_actions ? std::optional(std::move(policy)) : std::nullopt};
  } else {
    const auto reboot = request.kind == Kind::forced ? plan::Reboot::always : plan::Reboot::if_needed;
    intent = plan::intent::Apply{.by = Initiator::daemon, .policy = std::move(policy), .reboot = reboot};
  }
  auto plan = make_plan(node_, target, intent);
  auto prepared = assess(request, plan);
  if (request.kind != Kind::preview) {
    if (outdates_validation(prepared)) return doubt();
    if (prepared.drift) events_.warning("PreflightConfigDriftCheckFailed", prepared.drift->reason);
    if (!prepared.drift) node_.disk.check_feasible(plan);
    note_release(*target.config);
    if (std::exchange(warned_of_, request.target) != request.target) {
      log::warn_each(target.config->warnings);
      log::warn_each(plan.warnings);
      for (const auto& gap : plan.gaps) {
        if (!is_routine(gap)) log::warn(describe_unapplied(gap));
      }
    }
    update_ = std::make_shared<const plan::Plan>(std::move(plan));
    intent_ = std::move(intent);
  }
  memory_.prepared = std::move(prepared);
}

Prepared Daemon::assess(const UpdateRequest& request, const plan::Plan& plan) const {
  Prepared prepared{request, plan.actions, plan.os.has_value(), std::nullopt, plan.windows};
  if (request.kind == Kind::forced || request.kind == Kind::unfinished) return prepared;
  // An update that is under way, was given up or never ended leaves the OS short of the config, and this one mends
  // that.
  const bool has_ended = !disk_.rejected && !disk_.pending && !disk_.is_new && cluster_->current == disk_.held->name;
  const bool has_os = has_ended && checks_os();
  prepared.drift =
      drift_.refusal_before(plan, *current_.target, has_os ? plan::Check::paths_and_os : plan::Check::paths);
  return prepared;
}

// The metrics, the events and the trail follow the validation. So when an update is refused for drift that came after
// it, the node is validated again first. That happens once in a row, in case the two keep disagreeing.
bool Daemon::outdates_validation(const Prepared& prepared) {
  const bool disagrees = prepared.drift && !drift_.refusal(*current_.target, findings_);
  return !std::exchange(has_disagreed_, disagrees) && disagrees;
}

// From the commit to the end of its actions nothing waits for a stop or for the control plane.
Engine::Next Daemon::take(const Apply&) {
  // A Node on which no kubelet has ever reported cannot be expected to become Ready.
  const plan::TrialTerms terms{cluster_->kubelet_boot_id.empty() ? "" : control_plane_.node_name(),
                               cluster_->runs_etcd};
  const auto request = memory_.prepared->request;
  auto& writer = updater();
  if (!is_as_read() || node_.services.upstream_daemon()) return std::nullopt;
  // The wait for the lock may have been long, so the decision is taken again with a new plan.
  auto plan = make_plan(node_, update_->target, intent_);
  plan.trial = terms;
  memory_.prepared = assess(request, plan);
  if (loop::stop_requested()) throw loop::Stopped();
  take_in_cluster();
  take_in_windows();
  if (!is<Apply>(decide(DaemonFacts{cluster_, disk_, memory_}))) return std::nullopt;

  control_plane_.note(Milestone::applying, "Applying the files and the OS");
  if (is<Boot>(disk_.runtime)) hooks_.remember(plan);
  // A new node whose own OS cannot be staged is still new, and so tries again.
  if (request.kind != Kind::unfinished) node_.disk.clear(Mark::provisioning);
  valid_os_.reset();
  drift_.pause_for(plan.target);
  const auto outcome = [&] {
    const UpdateEvents events(events_, plan);
    auto done = commit(writer, plan, [&] {
      if (request.kind == Kind::forced) node_.disk.clear(Mark::force);
    });
    events.applied(done);
    log::warn_on_failure("note that the node is provisioned", [&] { node_.disk.clear(Mark::provisioning); });
    return done;
  }();
  has_applied_ = true;
  forget_hooks();
  memory_.downloaded.reset();
  memory_.is_retry = false;
  retry_.reset();
  reporter_.applied(outcome);
  return std::nullopt;
}

Outcome Daemon::commit(Updater& writer, const plan::Plan& plan, const std::function<void()>& committed) {
  log::milestone("applying " + plan.target.config->name);
  for (const auto& change : plan.changes) log::info(fmt::format("{} {}", to_string(change.verb), change.entry.path));
  return writer.apply(plan, [&](const std::vector<store::KeptEdit>& edits) {
    for (const auto& edit : edits) {
      log::warn(store::describe(edit));
      events_.normal("EditKept", store::describe(edit));
    }
    if (committed) committed();
  });
}

Engine::Next Daemon::take(const TakeOverReboot&) {
  updater().hand_reboot_to_daemon();
  return std::nullopt;
}

// Each request can be served again, and no update follows from it until it is removed. So a crash cannot make one count
// twice.
std::string Daemon::serve(const std::string& request) {
  if (request == "force") {
    updater().force();
    return "the config is applied again, with a drain and a reboot";
  }
  if (request == "retry") {
    if (disk_.rejects(desired_)) updater().forget_rejection();
    return "whatever failed is tried again";
  }
  if (request == "accept") return updater().accept("a request on the Node") + " stays, and its trial is over";
  if (request != "repair") throw std::runtime_error("it must be repair, retry, accept or force");
  auto& writer = updater("a request on the Node asks for it");
  const auto current = node_.disk.load_current().target;
  if (!current) throw std::runtime_error("the node has no current config");
  const auto plan = make_plan(node_, *current, plan::intent::Repair());
  if (!plan.is_empty()) commit(writer, plan);
  return fmt::format("put {} of the paths of {} right, and restarted nothing", plan.changes.size(),
                     current->config->name);
}

Engine::Next Daemon::take(const Serve&) {
  const auto request = memory_.served = cluster_->request;
  const auto named = fmt::format("{}={}", request_annotation, text::truncated(text::quoted(request), 100));
  doubt();  // Whoever asks has probably mended something.
  try {
    const auto answer = fmt::format("{}: {}", named, serve(request));
    log::info(answer);
    events_.normal("RequestDone", answer);
    retry();
    retry_.reset();
  } catch (const std::exception& error) {
    const auto answer = fmt::format("{} is refused: {}", named, error.what());
    log::warn(answer);
    events_.warning("RequestRefused", answer);
  }
  return std::nullopt;
}

}  // namespace mcd::engine
