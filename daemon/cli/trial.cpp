#include "daemon/cli/trial.hpp"

#include <fmt/core.h>
#include <algorithm>

#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/health/hooks.hpp"
#include "daemon/health/host_judge.hpp"
#include "daemon/node/upstream_daemon.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"
#include "daemon/sources/openshift/readiness.hpp"
#include "daemon/update/boot_units.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/records.hpp"
#include "daemon/update/updater.hpp"

namespace mcd::cli {
namespace {

using Clock = health::Judge::Clock;
using update::Phase;
using update::Updater;

std::string scrubbed_for_node(const fsops::Root& root, const std::string& output, const plan::Config& incoming) {
  try {
    std::vector<plan::Config> configs;
    if (incoming) configs.push_back(incoming);
    std::vector<std::string> warnings;
    if (const auto current = update::load_current_or_copy(root, warnings)) configs.push_back(current->config);
    if (const auto fallback = update::records::load_fallback(root)) configs.push_back(fallback->config);
    return secrets::scrubber_for(root, configs, secrets::Reading::any_text).scrubbed(output);
  } catch (const std::runtime_error& error) {
    log::warn(fmt::format("cannot tell what is secret, so no output is quoted: {}", error.what()));
    return "";
  }
}

// Files can be put back only where their mounts are, but the update may be what keeps one from coming.
void wait_for_early_boot(const update::Machine& machine) {
  const auto limit = plan::load_settings_or_defaults(machine.root()).health.boot_timeout;
  const auto is_starting = [](const auto& unit) {
    return unit.second.activity == systemd::UnitState::Activity::starting;
  };
  while (machine.services().uptime() < limit) {
    const auto units =
        machine.services().states_of({"local-fs.target", "mcd-agent-recover.service", update::boot_recovery_unit});
    if (std::none_of(units.begin(), units.end(), is_starting)) return;
    loop::sleep(std::chrono::milliseconds(200));
  }
}

update::UpdateState read_state(const update::Machine& machine) {
  const auto lock = machine.lock_shared(std::nullopt);
  return machine.store().load();
}

}  // namespace

health::Outside outside_of(const update::Machine& machine) {
  const auto& root = machine.root();
  return {[&root](const std::string& name, const std::string& boot_id) {
            return openshift::ask_for_node(root, name, boot_id);
          },
          [&root](const std::string& output, const plan::Config& incoming) {
            return scrubbed_for_node(root, output, incoming);
          }};
}

void see_trial_through(const update::Machine& machine) {
  const auto probe = health::make_probe(machine, outside_of(machine));
  health::HostJudge judge(machine.parts(), *probe);
  while (!node::find_upstream_daemon(machine.root())) {
    const auto pause = judge.step(Clock::now());
    if (!pause) return;
    loop::sleep(*pause);
  }
  log::warn("machine-config-daemon has the node, so no update of this agent's is on trial any more");
  Updater(machine.parts(), std::nullopt).drop_trial();
}

void wait_for_before_reboot_hooks(const update::Machine& machine, const plan::Plan& plan) {
  const health::Hooks hooks(machine.root(), outside_of(machine).scrub);
  const auto patience = plan::load_settings_or_defaults(machine.root()).hooks.degrade_after;
  const auto began = Clock::now();
  for (std::string said; const auto failure = hooks.ask(health::Hook::before_reboot, plan);) {
    const auto waited = std::chrono::floor<health::Duration>(Clock::now() - began);
    if (waited >= patience) {
      throw std::runtime_error(fmt::format("nothing was changed, as after {} the hook {}{}", text::duration(patience),
                                           failure->summary, failure->output));
    }
    if (std::exchange(said, failure->summary) != failure->summary) {
      log::info(fmt::format("waiting, as the hook {}{}", failure->summary, failure->output));
    }
    loop::sleep(health::pause_after(waited));
  }
}

void run_after_update_hooks(const update::Machine& machine) {
  log::warn_on_failure("run the after-update hooks", [&] {
    const health::Hooks hooks(machine.root(), outside_of(machine).scrub);
    if (!hooks.is_after_update_due() || machine.boot_id().empty() || hooks.is_after_update_the_daemons()) return;
    if (phase_of(read_state(machine), machine.boot_id()) == Phase::idle) log::warn_each(hooks.run_after_update());
  });
}

ExitCode run_judge(const Options& options) {
  const update::Machine machine(options.root, options.sysroot, {update::Actor::Role::judge});
  if (machine.boot_id().empty())
    throw std::runtime_error(options.root + " is an offline tree, which has no health to judge");
  loop::defer_stop_signals();
  wait_for_early_boot(machine);
  const auto before = read_state(machine);
  // An update with no trial may still have its after-update hooks to run.
  if (!before.trial && before.pending) Updater(machine.parts(), std::nullopt).recover(update::Leave::staging);
  see_trial_through(machine);
  run_after_update_hooks(machine);

  const auto after = read_state(machine);
  const bool has_failed = before.trial && (after.rejected || must_reboot_to_go_back(after.trial, after.pending));
  const auto reason = !has_failed ? "" : after.rejected ? after.rejected->reason : after.trial->failure;
  const auto* verdict = has_failed ? "failed" : before.trial && !after.trial ? "passed" : "none";
  if (options.wants_json()) {
    print_json({{"verdict", verdict}, {"reason", text_json(reason)}});
  } else if (has_failed) {
    print_line(reason, Colour::red);
  } else {
    print_line(!before.trial ? "no update is on trial"
               : after.trial ? "the trial of " + after.trial->target.config + " begins with the reboot"
                             : before.trial->target.config + " has passed its trial");
  }
  return has_failed ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
