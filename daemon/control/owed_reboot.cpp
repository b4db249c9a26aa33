#include "daemon/control/owed_reboot.hpp"

#include "daemon/state/paths.hpp"
#include "daemon/state/planning.hpp"
#include "fsops/durable.hpp"

namespace mcd::control {

bool daemon_owes_reboot(const fsops::Root& root) {
  const auto owed = state::load_owed(root);
  return owed && owed->daemon_reboots && state::has_action(owed->actions, rendering::Action::Type::reboot);
}

void take_on_owed_reboot(const state::Machine& machine) {
  const auto lock = machine.lock(fsops::Lock::Mode::exclusive, std::nullopt);
  auto owed = state::load_owed(machine.root());
  if (!owed || owed->daemon_reboots || owed->boot_id.empty()) return;
  owed->daemon_reboots = state::has_action(owed->actions, rendering::Action::Type::reboot);
  if (owed->daemon_reboots)
    fsops::write_file(machine.root(), state::paths::owed, encode(*owed), fsops::owned_by_us(0600));
}

}  // namespace mcd::control
