#include <fmt/core.h>

#include "daemon/cli/errands.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/os/boot_image.hpp"
#include "daemon/os/nic_names.hpp"
#include "daemon/os/originals.hpp"
#include "daemon/os/revert_unit.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/store/unmanaged.hpp"
#include "fsops/durable.hpp"
#include "rendering/error.hpp"

namespace mcd::cli {
namespace {

// These return whether a reboot is pending.
bool reach_first_config(const host::Machine& machine, const Common& common, const std::string& path,
                        const plan::Target& target) {
  const auto& root = machine.root();
  const bool is_revert = os::is_revert_units_file(root, path);
  const auto make_plan = [&] { return engine::make_plan(machine.parts(), target, plan::intent::FirstBoot()); };
  if (phase_of(machine.disk().load(), machine.services().runtime()) == lifecycle::Phase::idle) {
    if (const auto plan = make_plan(); plan.actions.empty()) {
      log::warn_each(plan.warnings);
      log::milestone("the booted OS is already that of " + target.config->name);
      if (auto* system = machine.os(); system != nullptr && !plan.previous) {
        os::Transition transition{.to = target.config->os};
        transition.originals = os::originals_for(*system, transition);
        system->remember_originals(transition);
      }
      if (is_revert) {
        os::remove_revert_unit(root);
      } else {
        // Only the machine-config server's file can be had again.
        path == paths::encapsulated_config ? fsops::remove_tree(root, path) : store::remove_unmanaged(root, path);
      }
      return false;
    }
  }
  log::milestone("first boot applies " + target.config->name);
  const auto outcome = run_update(machine, common, lifecycle::Errand::change({}), {make_plan});
  const bool reboots = rendering::has_action(outcome.pending, rendering::Action::Type::reboot) && machine.is_running();
  // After staging, so that the unit runs again after a crash. Before the reboot, so that it cannot loop.
  if (is_revert) {
    os::remove_revert_unit(root);
    if (reboots) os::clean_up_after_revert(root);
  } else {
    store::remove_unmanaged(root, path + ".bak");
    fsops::move(root, path, path + ".bak");
  }
  return reboots;
}

bool complete_first_boot(const host::Machine& machine, const Common& common, const std::string& path) {
  const auto& root = machine.root();
  const auto bytes = root.read(path);
  if (!bytes) throw rendering::ConfigError(path + ": no such file, so there is no first boot to complete");
  const plan::Target target{plan::parse_config(*bytes, path)};
  log::warn_each(target.config->warnings);

  const auto& image = target.config->os.image;
  if (machine.os() == nullptr || !os::is_too_old_for(root, *machine.os(), image)) {
    try {
      const bool reboots = reach_first_config(machine, common, path, target);
      log::warn_on_failure("clean up", [&] { os::forget_deploys_from_self(root); });
      return reboots;
    } catch (const os::OldSkopeoFailed& error) {
      log::warn(error.what());
    }
  }
  // The file stays, so first boot runs again, with the new commit's programs.
  os::deploy_from_self(root, *machine.os(), image);
  return true;
}

// The kubelet waits for this and nobody can log in yet, so whatever time may cure is tried for ever.
void keep_trying(const std::function<void()>& step) {
  while (true) {
    try {
      return step();
    } catch (const rendering::ConfigError&) {
      throw;
    } catch (const rendering::Unreconcilable&) {
      throw;
    } catch (const std::runtime_error& error) {
      log::error(fmt::format("{}; trying again in a minute", error.what()));
    }
    loop::sleep(std::chrono::minutes(1));
  }
}

}  // namespace

ExitCode run_firstboot(const Common& common, const FirstBootOptions& options) {
  const host::Machine machine(options.root_mount, "", {store::Actor::Role::first_boot});
  const auto path = options.machineconfig_file.empty() ? paths::encapsulated_config : options.machineconfig_file;
  if (options.persist_nics) {
    std::string release;
    log::warn_on_failure("tell the cluster's release", [&] {
      if (const auto bytes = machine.root().read(path)) release = plan::parse_config(*bytes, path)->release;
    });
    os::persist_nic_names(machine.root(), release);
    return exit_ok;
  }
  loop::defer_stop_signals();
  const log::HostJournal journal(machine.root());
  bool reboots = false;
  keep_trying([&] { reboots = complete_first_boot(machine, common, path); });
  if (reboots) keep_trying([&] { run_errand(machine, {{lifecycle::Stage::force_reboot}}, std::nullopt, {}); });
  return exit_ok;
}

}  // namespace mcd::cli
