#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <string>

#include "daemon/lifecycle/facts.hpp"
#include "daemon/lifecycle/trial.hpp"
#include "daemon/plan/boot_hazards.hpp"
#include "fsops/root.hpp"

namespace mcd::host {

inline const std::string greenboot_unit = "greenboot-healthcheck.service";
inline const std::string greenboot_fallback_unit = "greenboot-rpm-ostree-grub2-check-fallback.service";

// What an update needs of the running system. Failures throw std::runtime_error.
class Services {
 public:
  virtual ~Services() = default;

  virtual lifecycle::Runtime runtime() const = 0;
  // The process ID of upstream's daemon, when it runs on this host.
  virtual std::optional<int> upstream_daemon() const = 0;
  // Since the service manager started.
  virtual std::chrono::microseconds uptime() const = 0;
  virtual bool is_shutting_down() const = 0;
  virtual lifecycle::UnitStates states_of(const std::set<std::string>& units) const = 0;
  // The units that a boot starts, whoever ships them, but for the agent's own.
  virtual std::set<std::string> wanted_units() const = 0;
  virtual bool has_ordering_cycle() const = 0;
  virtual lifecycle::TrialSetup trial_setup() const = 0;
  virtual std::vector<plan::Hazard> boot_hazards(const plan::Plan& plan) const = 0;
  // By the host's clock and time zones. Nothing while one is open, or if there are none.
  virtual std::optional<lifecycle::Closed> next_window(const std::vector<plan::Window>& windows) const = 0;
  // Completes "no kexec, as ...".
  virtual std::optional<std::string> obstacle_to(plan::RebootMethod method) const = 0;

  // Leaves on the host what recovers an update at boot and judges its trial. See boot_units.hpp.
  virtual void leave_boot_units(const plan::Plan& plan) = 0;
  // For a trial that begins with no reboot. Does not wait.
  virtual void start_judge() = 0;
  // Stops the action's service if the update has deleted its unit file or quadlet. Once systemd has reloaded, it no
  // longer knows how to do that properly.
  virtual void stop_if_deleted(const rendering::Action& action) = 0;
  // A reload, a restart or a daemon-reload. Returns when it has ended.
  virtual void run(const rendering::Action& action) = 0;
  // Returns once it is queued. Only a new boot shows that it happened.
  virtual void reboot(plan::RebootMethod method, const std::string& why) = 0;
};

// The systemd beneath a root, which must outlive it. `without` is what a root with none is taken for.
// `is_judge` says that this process is one.
std::unique_ptr<Services> make_systemd_services(const fsops::Root& root, lifecycle::Runtime without, bool is_judge);

}  // namespace mcd::host
