#include "daemon/drift/process_identity.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>

#include "daemon/plan/writers/change_record.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/fd.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::drift {
namespace {

constexpr std::size_t longest_executable = 256;

// The start of a file in /proc/PID, which is empty once the process is gone.
std::string read_of_process(const fsops::Fd& process, const char* name) {
  const fsops::Fd file(::openat(process.get(), name, O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> buffer;
  const auto size = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

// The kernel escapes a newline in the name, so a process cannot forge a line.
std::string_view status_field(std::string_view status, std::string_view label) {
  const auto start = status.find(label);
  if (start == std::string_view::npos) return {};
  status.remove_prefix(start + label.size());
  return status.substr(0, status.find('\n'));
}

std::optional<plan::Writer::User> user_from(std::string_view digits) {
  constexpr std::uint32_t nobody_logged_in = 0xFFFFFFFF;
  std::uint32_t id = nobody_logged_in;
  std::from_chars(digits.data(), digits.data() + digits.size(), id);
  if (id == nobody_logged_in) return std::nullopt;
  return plan::Writer::User{id};
}

}  // namespace

std::optional<Identity> identify(int pid, int pidfd) {
  // The descriptor stays with this process even if its PID passes to another.
  const fsops::Fd process(::open(("/proc/" + std::to_string(pid)).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!process) return std::nullopt;
  if (pidfd >= 0 && ::syscall(SYS_pidfd_send_signal, pidfd, 0, nullptr, 0) != 0 && errno == ESRCH) return std::nullopt;

  // The process may be about to end, so everything is read before anything is parsed.
  std::array<char, longest_executable> executable;
  const auto length = ::readlinkat(process.get(), "exe", executable.data(), executable.size());
  const auto status = read_of_process(process, "status");
  const auto stat = pidfd < 0 ? read_of_process(process, "stat") : "";
  const auto cgroups = read_of_process(process, "cgroup");
  const auto login = read_of_process(process, "loginuid");

  const auto ids = text::split(status_field(status, "\nUid:\t"), '\t');  // The real one, and then the effective one.
  const auto started = plan::process_start(stat);
  if (ids.size() < 2 || (pidfd < 0 && !started)) return std::nullopt;
  return Identity{
      {.pid = pid,
       .program = text::printable(status_field(status, "Name:\t")),
       .executable = text::printable({executable.data(), length > 0 ? static_cast<std::size_t>(length) : 0}),
       .unit = unit_in(cgroups),
       .user = user_from(ids[1]),
       .login = user_from(login)},
      started};
}

std::string unit_in(std::string_view cgroups) {
  for (const auto& line : text::split(cgroups, '\n')) {
    // With cgroup v1, only systemd's own hierarchy is sure to name the unit.
    if (!line.starts_with("0::") && line.find(":name=systemd:") == std::string::npos) continue;
    // A unit may name the groups beneath its own as it likes, so the outermost one counts.
    for (const auto& group : text::split(line.substr(std::min(line.find('/'), line.size())), '/')) {
      if (const auto unit = systemd::UnitName::parse(group); unit && unit->type != "slice") return group;
    }
  }
  return "";
}

}  // namespace mcd::drift
