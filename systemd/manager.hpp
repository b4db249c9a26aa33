#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "fsops/root.hpp"
#include "systemd/unit_state.hpp"

namespace mcd::systemd {

struct Connection;

// The service manager of a root, over the bus socket beneath that root and never any other. Calls return when the job
// has ended, run the thread's default sd-event loop meanwhile, and throw std::runtime_error with the unit and result.
class Manager {
 public:
  enum class Shutdown { reboot, kexec, soft_reboot };

  // False for an offline tree.
  static bool is_running(const fsops::Root& root);

  // Connects when first needed, and again after the bus restarts. A job that outlasts `job_limit` is left running.
  explicit Manager(const fsops::Root& root, std::chrono::seconds job_limit = std::chrono::minutes(15));
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  ~Manager();

  void daemon_reload();
  // A boot queues its jobs once, so this adds those of units that were enabled since. It does not wait for them, and
  // does nothing once the default target is reached, or when the boot aims elsewhere.
  void extend_boot();
  void start(const std::string& unit);
  // Only queues the job.
  void start_in_background(const std::string& unit);
  void stop(const std::string& unit);
  void reset_failed(const std::string& unit);
  void restart(const std::string& unit);
  void reload(const std::string& unit);
  // It is being started or stopped, or waits for that.
  bool has_job(const std::string& unit);
  bool has_failed(const std::string& unit);
  // Returns once the reboot is queued. It honours delay inhibitors, such as kubelet's, and a staged ostree deployment
  // is finalized on the way down.
  void reboot(const std::string& why, Shutdown kind);
  bool is_under_way(Shutdown kind);
  // Whether a soft reboot would unmount it, with no unit file to mount it again.
  bool would_lose(const std::string& mount_unit);
  // Since the kernel started. Unset for a systemd that does not count them.
  std::optional<unsigned> soft_reboots();
  // Of the running manager, as 32 hex digits. A container has its own.
  std::string boot_id();
  // Since the manager first started; a container's is its own.
  std::chrono::microseconds uptime();
  // Also while inhibitors delay the shutdown.
  bool is_shutting_down();
  SystemState system_state();
  UnitState state_of(const std::string& unit);
  // The units that a boot starts, unlike those that a person, a timer or a client does.
  std::set<std::string> wanted_units();
  // Whether those units are ordered in a circle, which systemd breaks by dropping a job.
  bool has_ordering_cycle();
  // It is masked, or has no file. It may still be running.
  bool is_gone(const std::string& unit);
  // Whether it was loaded from that file, or generated from it.
  bool is_defined_by(const std::string& unit, const std::string& path);

 private:
  std::unique_ptr<Connection> connection_;
};

}  // namespace mcd::systemd
