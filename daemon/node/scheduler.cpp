#include "daemon/node/scheduler.hpp"

#include <malloc.h>

#include <algorithm>

#include "daemon/engine/daemon.hpp"
#include "daemon/node/chores.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "systemd/notify.hpp"

namespace mcd::node {
namespace {

using namespace std::chrono_literals;
using engine::Clock;

void wait_for_news(engine::Engine& engine, const engine::Engine::Rest& rest) {
  if (rest.is_long) ::malloc_trim(0);
  std::optional<loop::Duration> timeout;
  if (rest.until) timeout = std::max(std::chrono::ceil<loop::Duration>(*rest.until - Clock::now()), 0ms);
  loop::wait([&] { return engine.has_news(); }, timeout);
}

}  // namespace

engine::Environment environment_of(const host::Machine& machine, const health::Outside& outside) {
  const auto jitter = [](Clock::duration longest) -> Clock::duration {
    return loop::jittered(std::chrono::ceil<loop::Duration>(longest));
  };
  return {machine.parts(),
          make_probe(machine, outside),
          health::make_hooks(machine.root(), outside.scrub),
          Clock::now,
          jitter,
          loop::start_job};
}

void run_errand(engine::Command& command) {
  loop::defer_stop_signals();
  while (!command.has_ended()) {
    try {
      if (const auto rest = command.step()) wait_for_news(command, *rest);
    } catch (const loop::Stopped&) {
      if (!command.leaves_trial()) throw;
    }
  }
  if (command.failure()) std::rethrow_exception(command.failure());
}

void manage_node(const host::Machine& machine, engine::ControlPlane& control_plane, metrics::Metrics& metrics,
                 const Sidelines& sidelines, const health::Outside& outside, bool strict) {
  const log::HostJournal journal(machine.root());
  log::milestone("mcd-agent " MCD_VERSION " starts to manage the node");
  const auto watch = make_watch(machine, drift::Watch::Writers::on_disk);
  drift::Monitor monitor(machine.parts(), *watch, control_plane.events(), metrics, strict);
  const auto chores = make_chores(machine, metrics);
  engine::Daemon daemon(environment_of(machine, outside), *chores, monitor, control_plane, metrics);
  std::optional<loop::Background> background;
  std::shared_ptr<void> server;
  const auto take_up_sidelines = [&] {
    background.emplace(sidelines.tasks);
    if (sidelines.serve_metrics) server = sidelines.serve_metrics();
  };
  take_up_sidelines();
  try {
    // To take it migrates what an earlier release stored.
    log::warn_on_failure("take the lock", [&] { machine.disk().lock(fsops::Lock::Mode::exclusive, std::nullopt); });
    bool has_rested = false;
    // Looking for upstream's daemon reads every process, so steps that follow each other at once share one look.
    for (Clock::time_point next_look;;) {
      if (Clock::now() >= next_look) {
        // Upstream's sidecar would offer our metrics as its daemon's.
        if (machine.services().upstream_daemon()) {
          background.reset();
          server.reset();
          wait_for_upstream_to_end(machine, control_plane);
        }
        if (!background) take_up_sidelines();
        next_look = Clock::now() + 1s;
      }
      if (loop::stop_requested()) throw loop::Stopped();
      const auto rest = daemon.step();
      if (!rest) continue;
      // This runs programs, and a recovery must not wait for them, so it comes at the first rest.
      if (!std::exchange(has_rested, true)) log_host_state(machine);
      wait_for_news(daemon, *rest);
      next_look = {};
    }
  } catch (const loop::Stopped&) {
    daemon.before_stop();
    log::milestone("mcd-agent no longer manages the node");
    throw;
  }
}

void wait_for_upstream_to_end(const host::Machine& machine, engine::ControlPlane& control_plane) {
  const auto pid = machine.services().upstream_daemon();
  if (!pid) return;
  const auto message = "machine-config-daemon runs on this node as process " + std::to_string(*pid) +
                       ", so mcd-agent does nothing until it is gone; --observe runs beside it";
  log::error(message);
  systemd::notify_status(message);
  // `kubectl describe` finds a Node's events by its UID.
  loop::wait([&] { return control_plane.facts().has_value(); }, 5s);
  control_plane.events().warning("UpstreamDaemonRunning", message);
  while (machine.services().upstream_daemon()) loop::sleep(2s);
  log::info("machine-config-daemon has ended");
}

}  // namespace mcd::node
