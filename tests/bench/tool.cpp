// bench-tool time RUNS PROGRAM [ARG...]    prints the milliseconds and peak KiB of each run, with no shell in between
// bench-tool write DIRECTORY COUNT BYTES   the floor for an apply: that many files written and flushed, one by one
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

#include "fsops/error.hpp"
#include "fsops/fd.hpp"

namespace {

using mcd::fsops::Fd;
using mcd::fsops::must;

void time_runs(int runs, char** argv) {
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/run/bench.log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&quiet, STDOUT_FILENO, STDERR_FILENO);
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    pid_t pid = 0;
    if (const int code = posix_spawn(&pid, argv[0], &quiet, nullptr, argv, environ))
      mcd::fsops::fail("run", argv[0], code);
    int status = 0;
    rusage usage{};
    must("wait for", argv[0], [&] { return ::wait4(pid, &status, 0, &usage); });
    const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    if (status != 0) throw mcd::fsops::Error(std::string(argv[0]) + " failed; its output is in /run/bench.log");
    std::printf("%.3f %ld\n", taken.count(), usage.ru_maxrss);
  }
  posix_spawn_file_actions_destroy(&quiet);
}

void write_files(const std::string& directory, int count, std::size_t bytes) {
  const std::string content(bytes, 'x');
  for (int i = 0; i < count; ++i) {
    const auto path = directory + "/floor-" + std::to_string(::getpid()) + "-" + std::to_string(i);
    const Fd file(must("create", path, [&] { return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600); }));
    mcd::fsops::write_all(file.get(), path, content);
    mcd::fsops::flush(file.get(), path);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string job = argc > 3 ? argv[1] : "";
    if (job == "time") {
      time_runs(std::stoi(argv[2]), argv + 3);
    } else if (job == "write" && argc == 5) {
      write_files(argv[2], std::stoi(argv[3]), std::stoul(argv[4]));
    } else {
      throw mcd::fsops::Error("usage: bench-tool time RUNS PROGRAM... | write DIRECTORY COUNT BYTES");
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
