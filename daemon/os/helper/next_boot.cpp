#include "daemon/os/helper/next_boot.hpp"

#include <array>

#include "daemon/os/helper/glib.hpp"

namespace mcd::os::helper {
namespace {

// What the kernel, the initramfs or early boot takes from an image, and a soft reboot does not take back. CoreOS keeps
// the compiled SELinux policy in /etc.
constexpr std::array early_parts{"usr/etc/selinux",      "usr/lib/modules",         "usr/lib/firmware",
                                 "usr/lib/modprobe.d",   "usr/etc/modprobe.d",      "usr/lib/modules-load.d",
                                 "usr/lib/sysctl.d",     "usr/etc/modules-load.d",  "usr/etc/sysctl.d",
                                 "usr/etc/sysctl.conf",  "usr/etc/systemd/network", "usr/lib/udev/rules.d",
                                 "usr/etc/udev/rules.d", "usr/lib/systemd/network", "usr/lib/ostree/prepare-root.conf"};

std::string entry_field(OstreeDeployment* deployment, const char* key) {
  auto* entry = ostree_deployment_get_bootconfig(deployment);
  const char* value = entry != nullptr ? ostree_bootconfig_parser_get(entry, key) : nullptr;
  return value != nullptr ? value : "";
}

bool loads_more(OstreeDeployment* deployment) {
  auto* entry = ostree_deployment_get_bootconfig(deployment);
  char** overlays = entry != nullptr ? ostree_bootconfig_parser_get_overlay_initrds(entry) : nullptr;
  return (overlays != nullptr && *overlays != nullptr) || !entry_field(deployment, "devicetree").empty() ||
         !entry_field(deployment, "fdtdir").empty();
}

// Each entry has its own ostree=, which only names the deployment.
std::string arguments_of(OstreeDeployment* deployment) {
  g_autoptr(OstreeKernelArgs) arguments = ostree_kernel_args_from_string(entry_field(deployment, "options").c_str());
  ostree_kernel_args_delete_key_entry(arguments, "ostree", nullptr);
  g_autofree char* line = ostree_kernel_args_to_string(arguments);
  return line;
}

// Of all that is at the path in the deployment's commit. Empty if nothing is.
std::string checksum_at(OstreeRepo* repo, OstreeDeployment* deployment, const char* path) {
  g_autoptr(GFile) top = nullptr;
  call("read a commit", ostree_repo_read_commit, repo, ostree_deployment_get_csum(deployment), &top, nullptr, nullptr);
  g_autoptr(GFile) file = g_file_resolve_relative_path(top, path);
  const GFileType type = g_file_query_file_type(file, G_FILE_QUERY_INFO_NOFOLLOW_SYMLINKS, nullptr);
  if (type == G_FILE_TYPE_UNKNOWN) return "";
  auto* node = OSTREE_REPO_FILE(file);
  call(std::string("read /") + path, ostree_repo_file_ensure_resolved, node);
  return type == G_FILE_TYPE_DIRECTORY ? ostree_repo_file_tree_get_contents_checksum(node)
                                       : ostree_repo_file_get_checksum(node);
}

}  // namespace

NextBoot compare_with_booted(OstreeRepo* repo, OstreeDeployment* next, OstreeDeployment* booted) {
  NextBoot found{.is_booted = next == booted,
                 .is_staged = ostree_deployment_is_staged(next) != FALSE,
                 .options = entry_field(next, "options"),
                 .kernel = entry_field(next, "linux"),
                 .initramfs = entry_field(next, "initrd"),
                 .loads_more = loads_more(next) || loads_more(booted),
                 .keeps_mounts = ostree_check_version(2026, 1) != FALSE};
  if (found.is_booted) return found;
  if (!g_str_equal(ostree_deployment_get_bootcsum(next), ostree_deployment_get_bootcsum(booted)) || found.loads_more)
    found.differences.emplace_back("the kernel or the initramfs");
  if (arguments_of(next) != arguments_of(booted)) found.differences.emplace_back("the kernel arguments");
  for (const char* path : early_parts) {
    if (checksum_at(repo, next, path) != checksum_at(repo, booted, path))
      found.differences.push_back(std::string("/") + path);
  }
  return found;
}

}  // namespace mcd::os::helper
