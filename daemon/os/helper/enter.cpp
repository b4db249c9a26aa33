#include "daemon/os/helper/enter.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <ostree.h>
#include <sched.h>
#include <selinux/selinux.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "fsops/error.hpp"
#include "fsops/fd.hpp"

namespace mcd::os::helper {
namespace {

fsops::Fd open_namespace(const std::string& path) {
  return fsops::Fd(fsops::must("open", path, [&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
}

// libostree writes through /proc/self/fd, which leads nowhere when the root is a container that we are outside of.
bool is_another_container(const std::string& root) {
  return access((root + "/proc/self/fd").c_str(), F_OK) != 0 && access((root + "/proc/1").c_str(), F_OK) == 0;
}

// Returns in a child, because only children enter a PID namespace.
void join_container(const std::string& root) {
  const auto processes = open_namespace(root + "/proc/1/ns/pid");
  const auto mounts = open_namespace(root + "/proc/1/ns/mnt");
  fsops::must("join the processes of", root, [&] { return setns(processes.get(), CLONE_NEWPID); });
  fsops::must("join the mounts of", root, [&] { return setns(mounts.get(), CLONE_NEWNS); });
  const pid_t child = fsops::must("start a process in", root, fork);
  if (child == 0) return die_with_parent();
  int status = 0;
  fsops::must("wait for the process in", root, [&] { return waitpid(child, &status, 0); });
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

bool boots_with_composefs() {
  struct statfs status {};
  return statfs("/", &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

void enter(const std::string& root, bool for_writing) {
  const bool joins = for_writing && is_another_container(root);
  if (joins) join_container(root);
  if (for_writing) fsops::must("make a mount namespace for", root, [] { return unshare(CLONE_NEWNS); });
  if (!joins && root != "/") fsops::must("enter", root, [&] { return chroot(root.c_str()); });
  fsops::must("enter", root, [] { return chdir("/"); });
}

void check_foreign_libraries(const std::string& complaint, bool deploys) {
  const auto refuse = [&](std::string_view cause) {
    throw std::runtime_error(
        fmt::format("the helper does not load with this host's libraries ({}), and {}. Use an agent that was compiled "
                    "on the host's distribution, or on an older one",
                    complaint, cause));
  };
  if (boots_with_composefs() && !ostree_check_version(2024, 2)) {
    refuse("the agent's own libostree is too old for a host that boots with composefs");
  }
  if (deploys && access("/sys/fs/selinux/enforce", F_OK) == 0 && is_selinux_enabled() != 1) {
    refuse("the agent's own would give the new deployment wrong SELinux labels");
  }
}

}  // namespace mcd::os::helper
