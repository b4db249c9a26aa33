#include "daemon/cli/commands.hpp"
#include "daemon/cli/converge.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/host/log.hpp"
#include "daemon/host/loop.hpp"
#include "daemon/os/nic_names.hpp"
#include "daemon/state/paths.hpp"
#include "daemon/state/planning.hpp"
#include "fsops/durable.hpp"
#include "rendering/error.hpp"

namespace mcd::cli {
namespace {

// Provisioning has written the files already, and the config in this file lists none, so only the OS is compared.
void complete(const state::Machine& machine, const Options& options, const std::string& path) {
  const auto& root = machine.root();
  const auto bytes = root.read(path);
  if (!bytes) throw rendering::ConfigError(path + ": no such file, so there is no first boot to complete");
  const state::Target target{state::parse_config(*bytes, path)};
  log_warnings(target.config->warnings);

  if (!root.inspect(state::paths::owed)) {
    const auto plan = state::plan_os_update(machine, target, {});
    if (!plan.os) {
      log_warnings(plan.warnings);
      log::info("the booted OS is already that of " + target.config->name);
      return fsops::remove_tree(root, path);
    }
  }
  const auto settled = converge(machine, options, [&] { return state::plan_os_update(machine, target, {}); });
  // Last, so that the unit that runs this runs again after a crash.
  fsops::move(root, path, path + ".bak");
  if (state::has_action(settled.owed, rendering::Action::Type::reboot) && !machine.boot_id().empty()) {
    state::reboot(machine, "completing first boot with " + target.config->name);
  }
}

}  // namespace

ExitCode run_firstboot(const Options& options) {
  const state::Machine machine(options.root_mount, "");
  if (options.persist_nics) {
    os::persist_nic_names(machine.root());
    return exit_ok;
  }
  loop::defer_stop_signals();
  const auto path = options.machineconfig_file.empty() ? state::paths::encapsulated_config : options.machineconfig_file;
  // The kubelet waits for this and nobody can log in yet, so whatever time may cure is tried for ever.
  while (true) {
    try {
      complete(machine, options, path);
      return exit_ok;
    } catch (const loop::Stopped&) {
      throw;
    } catch (const rendering::ConfigError&) {
      throw;
    } catch (const rendering::Unreconcilable&) {
      throw;
    } catch (const std::runtime_error& error) {
      log::error(error.what() + std::string("; trying again in a minute"));
    }
    loop::sleep(std::chrono::minutes(1));
  }
}

}  // namespace mcd::cli
