#include "daemon/runtime/own_root.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "daemon/runtime/process.hpp"
#include "fsops/error.hpp"

namespace mcd::runtime {
namespace {

constexpr const char* own_root_variable = "MCD_AGENT_OWN_ROOT";

}  // namespace

const std::string& own_root() {
  static const std::string path = [] {
    const char* descriptor = std::getenv(own_root_variable);
    if (descriptor == nullptr) return std::string();
    const int fd = std::atoi(descriptor);
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    ::unsetenv(own_root_variable);
    return fmt::format("/proc/{}/fd/{}", ::getpid(), fd);
  }();
  return path;
}

void restart_inside(const fsops::Root& root, std::vector<std::string> argv) {
  const auto open = [](const char* path, int flags) {
    return fsops::Fd(fsops::must("open", path, [&] { return ::open(path, flags); }));
  };
  const auto program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  run_checked(root, {.argv = {"/proc/self/exe", "--version"}, .executable = program.get()});
  const auto left = open("/", O_PATH | O_DIRECTORY);
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (auto& argument : argv) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  fsops::must("enter", root.path(), [&] { return ::fchdir(root.fd()) == 0 ? ::chroot(".") : -1; });
  ::setenv(own_root_variable, std::to_string(left.get()).c_str(), 1);
  ::fexecve(program.get(), pointers.data(), environ);
  fsops::fail("start again inside", root.path());
}

}  // namespace mcd::runtime
