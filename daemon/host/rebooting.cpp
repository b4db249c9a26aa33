#include "daemon/host/rebooting.hpp"

#include <array>

#include "daemon/host/boot_units.hpp"
#include "daemon/os/boot.hpp"
#include "daemon/os/next_boot.hpp"
#include "daemon/runtime/text.hpp"
#include "systemd/manager.hpp"

namespace mcd::host {
namespace {

using plan::RebootMethod;
using Shutdown = systemd::Manager::Shutdown;

Shutdown shutdown_of(RebootMethod method) {
  constexpr std::array kinds{Shutdown::soft_reboot, Shutdown::kexec, Shutdown::reboot};
  return kinds.at(static_cast<std::size_t>(method));
}

bool has_ostree(const fsops::Root& root) { return root.exists("/run/ostree-booted"); }

std::optional<std::string> obstacle_to_soft_reboot(const fsops::Root& root) {
  systemd::Manager manager(root);
  if (!manager.soft_reboots()) return "the host's systemd is older than version 256";
  for (const std::string mount : {"var.mount", "var-lib.mount", "sysroot.mount"}) {
    if (manager.would_lose(mount)) return mount + " has no unit file, and would not be mounted again";
  }
  const auto next = has_ostree(root) ? os::read_next_boot(root) : os::NextBoot{.is_booted = true, .keeps_mounts = true};
  if (next.is_booted && os::has_next_root(root)) return "another program has set up /run/nextroot";
  return os::obstacle_to_soft_reboot(next);
}

std::optional<std::string> obstacle_to_kexec(const fsops::Root& root) {
  const auto says_yes = [&](const char* path) { return text::trimmed(root.read(path).value_or("")) == "1"; };
  if (root.exists("/run/systemd/container")) return "the host is a container";
  if (!has_ostree(root)) return "the host has no ostree deployment, whose kernel it would load";
  if (!root.exists("/sys/kernel/kexec_loaded") || says_yes("/proc/sys/kernel/kexec_load_disabled"))
    return "the kernel does not allow it";
  if (os::fips_enabled(root).value_or(false)) return "the host is in FIPS mode, whose boot checks the kernel";
  return os::obstacle_to_kexec(os::read_next_boot(root));
}

}  // namespace

std::optional<std::string> obstacle_to(const fsops::Root& root, RebootMethod method) {
  if (method == RebootMethod::full) return std::nullopt;
  return method == RebootMethod::soft ? obstacle_to_soft_reboot(root) : obstacle_to_kexec(root);
}

// The last step is in place first, so that it guards whatever shutdown follows a kill.
void reboot(const fsops::Root& root, RebootMethod method, const std::string& why) {
  systemd::Manager manager(root);
  if (method != RebootMethod::full && has_ostree(root) && !manager.is_shutting_down()) {
    start_shutdown_unit(root);
    if (method == RebootMethod::soft && !os::read_next_boot(root).is_booted && !os::has_next_root(root))
      os::mount_next_root(root);
  }
  manager.reboot(why, shutdown_of(method));
}

std::optional<RebootMethod> reboot_under_way(const fsops::Root& root) {
  systemd::Manager manager(root);
  for (const auto method : {RebootMethod::soft, RebootMethod::kexec, RebootMethod::full}) {
    if (manager.is_under_way(shutdown_of(method))) return method;
  }
  return std::nullopt;
}

void finish_reboot(const fsops::Root& root, RebootMethod method) {
  if (method == RebootMethod::soft) os::check_next_root(root);
  if (method == RebootMethod::kexec) os::load_next_kernel(root);
}

}  // namespace mcd::host
