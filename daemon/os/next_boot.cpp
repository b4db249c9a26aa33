#include "daemon/os/next_boot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/kexec.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/os/host_unit.hpp"
#include "daemon/os/sysroot.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "rendering/words.hpp"

namespace mcd::os {
namespace {

// CoreOS's GRUB replaces it with nothing after the first boot.
constexpr std::string_view first_boot_variable = "$ignition_firstboot";
constexpr std::string_view image_argument = "BOOT_IMAGE=";

// An entry's paths start at the top of /boot's file system.
fsops::Fd open_boot_file(const fsops::Root& root, const std::string& name) {
  const auto path = root.resolve(root.exists("/boot" + name) ? "/boot" + name : name, fsops::Follow::all);
  return fsops::Fd(
      fsops::must("open", path, [&] { return ::open(root.outside_path(path).c_str(), O_RDONLY | O_CLOEXEC); }));
}

}  // namespace

NextBoot read_next_boot(const fsops::Root& root) { return Sysroot(root.path(), true).next_boot(); }

std::optional<std::string> obstacle_to_soft_reboot(const NextBoot& next) {
  if (!next.keeps_mounts) return "ostree loses its mounts in one before version 2026.1";
  if (next.differences.empty()) return std::nullopt;
  return "the next deployment differs in " + text::joined(next.differences, ", ");
}

std::optional<std::string> obstacle_to_kexec(const NextBoot& next) {
  if (next.loads_more) return "the boot entry has a device tree or a second initramfs";
  for (const auto& argument : rendering::split_kernel_arguments(next.options)) {
    if (argument != first_boot_variable && argument.find('$') != std::string::npos)
      return "a kernel argument has a variable that only the boot loader knows";
  }
  return std::nullopt;
}

// GRUB says where the kernel came from, and dracut and kdump look for it there.
std::string command_line_for(const NextBoot& next, const std::string& running) {
  auto arguments = rendering::split_kernel_arguments(next.options);
  std::erase(arguments, first_boot_variable);
  if (running.starts_with(image_argument)) {
    const auto device = running.substr(0, running.find_first_of("/ "));
    arguments.insert(arguments.begin(), device + next.kernel);
  }
  return text::joined(arguments, " ");
}

bool has_next_root(const fsops::Root& root) { return !root.list("/run/nextroot").empty(); }

void mount_next_root(const fsops::Root& root) {
  HostUnit(root, "mcd-agent-next-root").run({"ostree", "admin", "prepare-soft-reboot", "0"});
}

// A deployment that was not finalized has none of the node's /etc.
void check_next_root(const fsops::Root& root) {
  const auto next = read_next_boot(root);
  if (next.is_staged || next.is_booted == has_next_root(root))
    throw std::runtime_error("the root that is mounted for it is not that of the default boot entry");
}

void load_next_kernel(const fsops::Root& root) {
  // A failure must not leave someone else's kernel to be started.
  ::syscall(SYS_kexec_file_load, -1, -1, 0, nullptr, KEXEC_FILE_UNLOAD);
  const auto next = read_next_boot(root);
  if (next.is_staged) throw std::runtime_error("the staged deployment was not finalized");
  if (const auto obstacle = obstacle_to_kexec(next)) throw std::runtime_error(*obstacle);
  const auto arguments = command_line_for(next, root.read("/proc/cmdline").value_or(""));
  const auto kernel = open_boot_file(root, next.kernel);
  const auto initramfs = next.initramfs.empty() ? fsops::Fd() : open_boot_file(root, next.initramfs);
  fsops::must("load", next.kernel, [&] {
    return ::syscall(SYS_kexec_file_load, kernel.get(), initramfs.get(), arguments.size() + 1, arguments.c_str(),
                     next.initramfs.empty() ? KEXEC_FILE_NO_INITRAMFS : 0);
  });
}

}  // namespace mcd::os
