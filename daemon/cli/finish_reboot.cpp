#include "daemon/cli/commands.hpp"
#include "daemon/host/machine.hpp"
#include "daemon/host/rebooting.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::cli {

// With no kernel loaded, systemd itself turns a kexec into a full reboot. For a soft reboot, the unit's failure does.
ExitCode run_finish_reboot(const Common&) {
  using store::TrailEntry;
  const host::Machine machine("/", "", {store::Actor::Role::shutdown});
  const auto method = host::reboot_under_way(machine.root());
  if (!method) return exit_ok;
  try {
    host::finish_reboot(machine.root(), *method);
    return exit_ok;
  } catch (const std::runtime_error& error) {
    plan::RebootChoice choice{{*method}};
    choice.rule_out(*method, error.what());
    log::error(describe(choice));
    machine.trail().record(
        {.kind = TrailEntry::Kind::reboot, .outcome = TrailEntry::Outcome::started, .reason = describe(choice)});
    return method == plan::RebootMethod::soft ? exit_differs : exit_ok;
  }
}

}  // namespace mcd::cli
