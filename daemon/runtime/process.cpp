#include "daemon/runtime/process.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"

namespace mcd::runtime {
namespace {

using fsops::Fd;
using fsops::must;

constexpr std::size_t max_captured_bytes = std::size_t{16} << 20;
constexpr std::array program_directories{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"};

struct Pipe {
  Fd read;
  Fd write;

  Pipe() {
    std::array<int, 2> ends{};
    must("create", "a pipe", [&] { return ::pipe2(ends.data(), O_CLOEXEC); });
    read = Fd(ends[0]);
    write = Fd(ends[1]);
  }
};

// Gathers one output stream of a child.
class Capture {
 public:
  Capture(Fd fd, std::string& text, const Command& command) : fd_(std::move(fd)), text_(text), command_(command) {
    ::fcntl(fd_.get(), F_SETFL, O_NONBLOCK);
    source_ = loop::Source::on_ready(fd_.get(), EPOLLIN, [this](std::uint32_t) { read_some(); });
  }

  // Takes what is left without waiting for the end, which a grandchild could hold off.
  void finish() {
    while (text_.size() < max_captured_bytes && read_some()) continue;
    end_line();
  }

 private:
  bool read_some() {
    std::array<char, 65536> buffer;
    const auto count = fsops::retry([&] { return ::read(fd_.get(), buffer.data(), buffer.size()); });
    if (count == 0) source_ = {};
    if (count <= 0) return false;
    const std::string_view chunk(buffer.data(), count);
    if (text_.size() < max_captured_bytes) text_ += chunk;
    if (!command_.on_line) return true;
    for (const char c : chunk) {
      if (c == '\n' || c == '\r') {
        end_line();
      } else if (line_.size() < buffer.size()) {
        line_ += c;
      }
    }
    return true;
  }

  void end_line() {
    if (!line_.empty()) command_.on_line(std::exchange(line_, {}));
  }

  Fd fd_;
  std::string& text_;
  const Command& command_;
  std::string line_;
  loop::Source source_;
};

// Kills and reaps its process group unless the process has ended.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (status_) return;
    watch_ = {};
    ::kill(-pid_, SIGKILL);
    fsops::retry([&] { return ::waitpid(pid_, nullptr, 0); });
  }

  void watch() {
    watch_ = loop::Source::on_exit(pid_, [this](std::uint32_t status) { status_ = static_cast<int>(status); });
  }
  const std::optional<int>& status() const { return status_; }

 private:
  pid_t pid_;
  std::optional<int> status_;
  loop::Source watch_;
};

[[noreturn]] void become(const fsops::Root& root, std::string program, Command command,
                         const std::array<int, 3>& streams, int report) {
  std::vector<char*> argv{program.data()};
  for (std::size_t i = 1; i < command.argv.size(); ++i) argv.push_back(command.argv[i].data());
  argv.push_back(nullptr);

  // Its own session: a Ctrl-C that we defer must not end it. Our death does, so that a successor never races it.
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  // With `container` set, bootc refuses to touch the host.
  for (const char* name : {"container", "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"}) ::unsetenv(name);
  ::setenv("PATH", text::joined({program_directories.begin(), program_directories.end()}, ":").c_str(), 1);
  for (auto& variable : command.environment) ::putenv(variable.data());
  for (int fd = 0; fd < 3; ++fd) ::dup2(streams.at(fd), fd);

  // A script's interpreter reads it through the descriptor.
  if (command.executable >= 0) ::fcntl(command.executable, F_SETFD, 0);

  if (::fchdir(root.fd()) == 0 && (root.path() == "/" || ::chroot(".") == 0)) {
    command.executable < 0 ? ::execv(program.c_str(), argv.data())
                           : ::fexecve(command.executable, argv.data(), environ);
  }
  const int cause = errno;
  ::_exit(::write(report, &cause, sizeof cause) < 0 ? 126 : 127);
}

}  // namespace

std::optional<std::string> find_program(const fsops::Root& root, std::string_view name) {
  for (const char* directory : program_directories) {
    auto path = std::string(directory) + "/" + std::string(name);
    const auto node = root.inspect(path, fsops::Follow::all);
    if (node.type == fsops::Type::file && (node.metadata.mode & 0111U) != 0) return path;
  }
  return std::nullopt;
}

Outcome run(const fsops::Root& root, const Command& command) {
  const auto& name = command.argv.at(0);
  const auto program = name.find('/') == std::string::npos ? find_program(root, name) : name;
  if (!program) fsops::fail("run", name, ENOENT);
  log::debug("running " + command.shown(text::joined(command.argv, " ")));

  const Fd input(must("create the input of", name, [] { return ::memfd_create("input", MFD_CLOEXEC); }));
  fsops::write_all(input.get(), name, command.input);
  ::lseek(input.get(), 0, SEEK_SET);
  Pipe output;
  Pipe errors;
  Pipe report;
  const pid_t pid = must("run", name, [] { return ::fork(); });
  if (pid == 0)
    become(root, *program, command, {input.get(), output.write.get(), errors.write.get()}, report.write.get());
  Child child(pid);
  for (Pipe* pipe : {&output, &errors, &report}) pipe->write = {};
  if (int cause = 0; fsops::retry([&] { return ::read(report.read.get(), &cause, sizeof cause); }) > 0) {
    fsops::fail("run", *program, cause);
  }

  Outcome outcome;
  Capture captured_output(std::move(output.read), outcome.output, command);
  Capture captured_errors(std::move(errors.read), outcome.errors, command);
  child.watch();
  if (!(command.stoppable ? loop::wait : loop::run_until)([&] { return child.status().has_value(); },
                                                          command.timeout)) {
    throw TimedOut(name + " did not finish within " + std::to_string(command.timeout.count()) + " s");
  }
  captured_output.finish();
  captured_errors.finish();
  outcome.status = *child.status();
  return outcome;
}

std::string run_checked(const fsops::Root& root, const Command& command) {
  auto outcome = run(root, command);
  if (outcome.status == 0) return std::move(outcome.output);
  auto lines = text::split(text::trimmed(outcome.errors.empty() ? outcome.output : outcome.errors), '\n');
  constexpr std::ptrdiff_t quoted_lines = 3;
  lines.erase(lines.begin(), lines.end() - std::min(quoted_lines, std::ssize(lines)));
  for (auto& line : lines) line = command.shown(line);
  throw std::runtime_error(command.shown(text::joined(command.argv, " ")) + " failed with status " +
                           std::to_string(outcome.status) + ": " + text::truncated(text::joined(lines, "; "), 600));
}

}  // namespace mcd::runtime
