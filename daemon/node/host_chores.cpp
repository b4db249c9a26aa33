#include "daemon/node/host_chores.hpp"

#include "daemon/os/nic_names.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/revert_unit.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/privacy.hpp"
#include "daemon/update/unmanaged.hpp"
#include "fsops/durable.hpp"

namespace mcd::node {
void prepare_host(const update::Machine& machine, bool runs_etcd) {
  const auto& root = machine.root();
  update::protect_records(machine);
  log::warn_on_failure("clear what provisioning left", [&] {
    const auto& first_boot = paths::encapsulated_config;
    if (root.inspect(first_boot)) fsops::move(root, first_boot, first_boot + ".bak");
    // It would go on enabling whatever the first config enabled.
    update::remove_unmanaged(root, "/etc/systemd/system-preset/20-ignition.preset");
  });
  log::warn_on_failure("clean up after upstream's revert unit", [&] { os::clean_up_after_revert(root); });
  log::warn_on_failure("pin the network interfaces' names", [&] {
    const auto current = update::load_current(root);
    os::persist_nic_names(root, current ? current->config->release : "");
  });
  if (runs_etcd && machine.os() != nullptr) {
    log::warn_on_failure("set ostree's per-object fsync", [&] { machine.os()->enable_per_object_fsync(); });
  }
}

void accept_boot(const update::Machine& machine, metrics::Metrics& metrics, const std::string& node_name) {
  if (machine.os() == nullptr) return;
  log::warn_on_failure("remove the rollback deployment", [&] {
    metrics.set_unsupported_packages(node_name, os::count_unsupported_packages(machine.os()->deployments()));
    machine.os()->drop_rollback();
  });
}

}  // namespace mcd::node
