#include "daemon/cluster/host_chores.hpp"

#include <algorithm>

#include "daemon/host/text.hpp"
#include "daemon/os/nic_names.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/state/paths.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::cluster {
namespace {

bool is_upstream_daemon(const fsops::Root& root, const std::string& pid) {
  try {
    // The name first: reading a command line can block on a process that is stuck in the kernel.
    if (root.read("/proc/" + pid + "/comm").value_or("") != "machine-config-\n") return false;
    const auto argv = text::split(root.read("/proc/" + pid + "/cmdline").value_or(""), '\0');
    const auto has = [&](const char* word) { return std::find(argv.begin(), argv.end(), word) != argv.end(); };
    // This program can be installed under upstream's name, and an observer manages nothing.
    return !argv.empty() && fsops::name_of(argv[0]) == "machine-config-daemon" && has("start") && !has("--observe");
  } catch (const fsops::Error&) {
    return false;  // It has just ended.
  }
}

}  // namespace

std::optional<int> find_upstream_daemon(const fsops::Root& root) {
  // That is missing when the root's /proc belongs to a PID namespace that we are not in.
  std::string self;
  try {
    self = root.inspect("/proc/self").target;
  } catch (const fsops::Error& error) {
    if (error.code() != ENOENT) throw;
  }
  for (const auto& pid : root.list("/proc")) {
    const bool is_process = pid.find_first_not_of("0123456789") == std::string::npos;
    if (is_process && pid != self && is_upstream_daemon(root, pid)) return std::stoi(pid);
  }
  return std::nullopt;
}

std::string upstream_refusal(int pid) {
  return "machine-config-daemon runs on this node as process " + std::to_string(pid) +
         ", so mcd-agent does nothing until it is gone; --observe runs beside it";
}

void prepare_host(const state::Machine& machine, const NodeView& node) {
  const auto& root = machine.root();
  os::warn_on_failure("clear what provisioning left", [&] {
    const auto& first_boot = state::paths::encapsulated_config;
    if (root.inspect(first_boot)) fsops::move(root, first_boot, first_boot + ".bak");
    // It would go on enabling whatever the first config enabled.
    fsops::remove_tree(root, "/etc/systemd/system-preset/20-ignition.preset");
  });
  os::warn_on_failure("pin the network interfaces' names", [&] { os::persist_nic_names(root); });
  const bool runs_etcd = node.labels.contains("node-role.kubernetes.io/master") ||
                         node.labels.contains("node-role.kubernetes.io/control-plane");
  if (runs_etcd && machine.os() != nullptr) {
    os::warn_on_failure("set ostree's per-object fsync", [&] { machine.os()->enable_per_object_fsync(); });
  }
}

void accept_boot(const state::Machine& machine, Metrics& metrics, const std::string& node_name) {
  if (machine.os() == nullptr) return;
  os::warn_on_failure("remove the rollback deployment", [&] {
    metrics.set_unsupported_packages(node_name, os::count_unsupported_packages(machine.os()->deployments()));
    machine.os()->drop_rollback();
  });
}

}  // namespace mcd::cluster
