#include "daemon/host/boot_units.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/os/sysroot.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/store/records.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "systemd/install.hpp"
#include "systemd/manager.hpp"

namespace mcd::host {
namespace {

// SELinux lets systemd execute env, which then runs unconfined, but no file beneath /var/lib. Where /var is
// noexec, env goes on to an installed agent.
constexpr const char* recovery_text = R"(# Left by mcd-agent, which writes it again before each update.
[Unit]
Description=Recover from an interrupted MachineConfig update, with the agent that made it
DefaultDependencies=no
After=local-fs.target systemd-tmpfiles-setup.service mcd-agent-recover.service
Before=sysinit.target shutdown.target
Conflicts=shutdown.target
ConditionFileIsExecutable={agent}
ConditionPathExists=|{directory}/journal.scratch
ConditionPathExists=|{directory}/journal.undo
ConditionPathExists=|{directory}/journal.committed
ConditionPathExists=|{pending}
ConditionPathExists=|{revert}
ConditionPathExists=|{trial}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=-/usr/bin/env PATH={search} mcd-agent recover --skip-os --lock-timeout 10
TimeoutStartSec=5min
)";

// With no default dependencies it also runs when the boot ends in the emergency shell. A unit that it followed might
// hang, so it follows hardly any, and `judge` does the waiting.
constexpr const char* trial_text = R"(# Left by mcd-agent, which writes it again before each update.
[Unit]
Description=Judge a MachineConfig update, and go back if it broke the node
DefaultDependencies=no
RequiresMountsFor={directory}
After=systemd-journald.socket
Conflicts=shutdown.target
Before=shutdown.target
IgnoreOnIsolate=yes
StartLimitIntervalSec=1h
StartLimitBurst=100
ConditionFileIsExecutable={agent}
ConditionPathExists=|{directory}/journal.undo
ConditionPathExists=|{trial}
ConditionPathExists=|{hooked_plan}

[Service]
EnvironmentFile=-/etc/mco/proxy.env
ExecStart=/usr/bin/env PATH={search} mcd-agent judge
SuccessExitStatus=1
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=126 127
KillMode=mixed
)";

// It stops after the ordinary services and the finalization, and before the mounts go.
constexpr const char* shutdown_text = R"(# Left by mcd-agent for one reboot.
[Unit]
Description=Finish a soft reboot or a kexec, or else reboot in full
DefaultDependencies=no
RequiresMountsFor={directory} /boot /etc /sysroot
After=local-fs.target systemd-journal-flush.service
Before=ostree-finalize-staged.service basic.target final.target
Conflicts=final.target
FailureAction=reboot-force

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/true
ExecStop=/usr/bin/env PATH={search} mcd-agent finish-reboot
TimeoutStopSec=5min
)";

const std::string search_path = paths::programs + ":/usr/local/bin:/usr/bin";

// Mapped, so that a daemon's heap does not grow by the size of its executable.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const fsops::Fd file(fsops::must("open", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
    size_ = fsops::inspect_at(file.get(), "", path).size;
    data_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
    if (data_ == MAP_FAILED) fsops::fail("read", path, errno);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { ::munmap(data_, size_); }

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

bool holds(const fsops::Root& root, const std::string& path, std::string_view content, std::uint32_t mode) {
  const auto node = root.inspect(path);
  return node.type == fsops::Type::file && node.metadata.mode == mode && node.size == content.size() &&
         MappedFile(root.outside_path(path)).bytes() == content;
}

// Returns whether it wrote.
bool put_program(const fsops::Root& root, const std::string& path, const std::string& source) {
  const MappedFile program(source);
  if (holds(root, path, program.bytes(), 0755)) return false;
  fsops::write_uncached_file(root, path, program.bytes(), fsops::owned_by_us(0755));
  return true;
}

// This process's own root has the libraries that it runs with, so there only a noexec mount can stop the copy.
void check_runs(const fsops::Root& root, const std::string& agent) {
  if (root.path() == "/") {
    fsops::must("execute", agent, [&] { return ::access(agent.c_str(), X_OK); });
  } else {
    runtime::run_checked(root, {.argv = {agent, "--version"}});
  }
}

void put_unit(const fsops::Root& root, const std::string& name, const char* text, const std::string& agent) {
  const std::string directory(systemd::config_directory);
  const auto path = fmt::format("{}/{}", directory, name);
  if (is_masked(root, name)) return;
  const auto unit =
      fmt::format(fmt::runtime(text), fmt::arg("agent", agent), fmt::arg("directory", paths::own_directory),
                  fmt::arg("search", search_path), fmt::arg("pending", store::records::pending),
                  fmt::arg("revert", store::records::revert), fmt::arg("trial", store::records::trial),
                  fmt::arg("hooked_plan", store::records::hooked_plan));
  if (!holds(root, path, unit, 0644)) fsops::write_file(root, path, unit, fsops::owned_by_us(0644));
  const auto link = fmt::format("{}/sysinit.target.wants/{}", directory, name);
  if (root.inspect(link).target != path) fsops::write_link(root, link, path);
}

// Of the drop-ins with one name, systemd reads only the one that is most particular to the unit.
void shield(const fsops::Root& root, const std::string& unit, const plan::Plan& plan) {
  constexpr std::string_view text = "# Left by mcd-agent, so that this unit ignores another drop-in of this name.\n";
  const auto directory = fmt::format("{}/{}.d", systemd::config_directory, unit);
  for (const auto* drop_in : plan::drop_ins_that_reach_the_judge(plan)) {
    const auto path = fsops::join(directory, fsops::name_of(drop_in->path));
    if (!root.inspect(path)) fsops::write_file(root, path, text, fsops::owned_by_us(0644));
  }
}

}  // namespace

bool is_masked(const fsops::Root& root, const std::string& unit) {
  return root.inspect(fmt::format("{}/{}", systemd::config_directory, unit)).target == "/dev/null";
}

void leave_boot_units(const fsops::Root& root, const plan::Plan& plan) {
  const auto agent = paths::programs + "/mcd-agent";
  if (root.exists("/run/ostree-booted")) put_program(root, agent + "-ostree", os::find_helper());
  if (put_program(root, agent, "/proc/self/exe") && !root.exists("/usr/bin/mcd-agent")) {
    log::warn_on_failure("run the agent on the host, so an update that breaks the kubelet will not be rolled back",
                         [&] { check_runs(root, agent); });
  }
  put_unit(root, boot_recovery_unit, recovery_text, agent);
  put_unit(root, trial_unit, trial_text, agent);
  for (const auto& unit : {boot_recovery_unit, trial_unit, std::string("systemd-reboot.service")})
    shield(root, unit, plan);
}

void start_shutdown_unit(const fsops::Root& root) {
  const std::string name = "mcd-agent-shutdown.service";
  runtime::run_checked(root, {.argv = {"env", "PATH=" + search_path, "mcd-agent", "finish-reboot"}});
  const auto unit = fmt::format(fmt::runtime(shutdown_text), fmt::arg("directory", paths::own_directory),
                                fmt::arg("search", search_path));
  fsops::write_file(root, "/run/systemd/system/" + name, unit, fsops::owned_by_us(0644));
  systemd::Manager(root).start(name);
}

}  // namespace mcd::host
