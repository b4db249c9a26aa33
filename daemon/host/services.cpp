#include "daemon/host/services.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "daemon/host/boot_units.hpp"
#include "daemon/host/preflight.hpp"
#include "daemon/host/rebooting.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "rendering/quadlet.hpp"
#include "systemd/manager.hpp"

namespace mcd::host {
namespace {

using systemd::Manager;

bool is_upstream_daemon(const fsops::Root& root, const std::string& pid) {
  try {
    // The name first: reading a command line can block on a process that is stuck in the kernel.
    if (root.read("/proc/" + pid + "/comm").value_or("") != "machine-config-\n") return false;
    const auto argv = text::split(root.read("/proc/" + pid + "/cmdline").value_or(""), '\0');
    return !argv.empty() && fsops::name_of(argv[0]) == "machine-config-daemon" &&
           std::ranges::find(argv, "start") != argv.end();
  } catch (const fsops::Error&) {
    return false;  // It has just ended.
  }
}

// The files among the action's causes that define its service.
std::vector<std::string> definitions_in(const rendering::Action& action) {
  const auto unit_file = "/etc/systemd/system/" + action.service;
  std::vector<std::string> paths;
  for (const auto& cause : action.causes) {
    if (cause == action.service || cause == unit_file) paths.push_back(unit_file);
    if (!cause.ends_with(".conf") && rendering::service_of_quadlet(cause) == action.service) paths.push_back(cause);
  }
  return paths;
}

class SystemdServices final : public Services {
 public:
  SystemdServices(const fsops::Root& root, lifecycle::Runtime without, bool is_judge)
      : root_(root), without_(std::move(without)), is_judge_(is_judge) {}

  lifecycle::Runtime runtime() const override {
    if (!Manager::is_running(root_)) return without_;
    Manager manager(root_);
    return lifecycle::Boot{manager.boot_id(), manager.soft_reboots().value_or(0)};
  }

  std::optional<int> upstream_daemon() const override {
    for (const auto& pid : root_.list("/proc")) {
      const bool is_process = pid.find_first_not_of("0123456789") == std::string::npos;
      if (is_process && is_upstream_daemon(root_, pid)) return std::stoi(pid);
    }
    return std::nullopt;
  }

  std::chrono::microseconds uptime() const override { return Manager(root_).uptime(); }
  bool is_shutting_down() const override { return Manager::is_running(root_) && Manager(root_).is_shutting_down(); }

  lifecycle::UnitStates states_of(const std::set<std::string>& units) const override {
    Manager manager(root_);
    lifecycle::UnitStates states;
    for (const auto& unit : units) states[unit] = manager.state_of(unit);
    return states;
  }

  std::set<std::string> wanted_units() const override {
    auto units = Manager(root_).wanted_units();
    std::erase_if(units, [](const std::string& unit) { return unit.starts_with("mcd-agent"); });
    return units;
  }

  bool has_ordering_cycle() const override { return Manager(root_).has_ordering_cycle(); }

  lifecycle::TrialSetup trial_setup() const override {
    using Activity = systemd::UnitState::Activity;
    using Judge = lifecycle::TrialSetup::Judge;
    Manager manager(root_);
    const auto judge = manager.state_of(trial_unit).activity;
    const bool starts = is_judge_ || judge == Activity::starting || judge == Activity::running;
    return {manager.state_of(greenboot_unit).activity != Activity::never_started,
            is_masked(root_, trial_unit) ? Judge::masked
            : starts                     ? Judge::starts
                                         : Judge::cannot_start,
            plan::load_settings_or_defaults(root_).health.on_failure == plan::HealthPolicy::OnFailure::report};
  }

  std::vector<plan::Hazard> boot_hazards(const plan::Plan& plan) const override {
    return find_boot_hazards(root_, plan);
  }

  std::optional<lifecycle::Closed> next_window(const std::vector<plan::Window>& windows) const override {
    // An offline tree need not be a whole OS.
    if (!windows.empty() && !root_.exists("/usr/share/zoneinfo/UTC") && is<lifecycle::Offline>(runtime())) return {};
    const std::int64_t now = std::time(nullptr);
    const auto until = plan::closed_until(root_, windows, now);
    return until ? std::optional(lifecycle::Closed{*until, std::chrono::seconds(*until - now)}) : std::nullopt;
  }

  std::optional<std::string> obstacle_to(plan::RebootMethod method) const override {
    return host::obstacle_to(root_, method);
  }

  void leave_boot_units(const plan::Plan& plan) override { host::leave_boot_units(root_, plan); }
  void start_judge() override { Manager(root_).start_in_background(trial_unit); }

  void stop_if_deleted(const rendering::Action& action) override {
    const auto paths = definitions_in(action);
    if (paths.empty() || std::ranges::any_of(paths, [&](const auto& path) { return root_.exists(path); })) return;
    Manager manager(root_);
    if (manager.is_defined_by(action.service, paths.front())) manager.stop(action.service);
  }

  void run(const rendering::Action& action) override {
    using Type = rendering::Action::Type;
    log::info("running: " + describe(action));
    Manager manager(root_);
    if (action.type == Type::daemon_reload) return manager.daemon_reload();
    // A rule for a unit's changes also covers its removal. Any other unit that is missing is a mistake in the rule.
    if (!definitions_in(action).empty() && manager.is_gone(action.service)) {
      using Activity = systemd::UnitState::Activity;
      const auto activity = manager.state_of(action.service).activity;
      if (activity == Activity::failed) return manager.reset_failed(action.service);
      return activity == Activity::never_started || activity == Activity::ended ? void() : manager.stop(action.service);
    }
    if (action.type == Type::reload && !manager.has_failed(action.service)) return manager.reload(action.service);
    // A service that has died of a bad file cannot be reloaded with a good one.
    try {
      manager.restart(action.service);
    } catch (const std::runtime_error& error) {
      // Older hosts have the program and not the unit.
      if (action.service != "coreos-update-ca-trust.service" || !runtime::find_program(root_, "update-ca-trust")) throw;
      log::warn(fmt::format("{}; running update-ca-trust instead", error.what()));
      runtime::run_checked(root_, {.argv = {"update-ca-trust"}});
    }
  }

  void reboot(plan::RebootMethod method, const std::string& why) override {
    log::milestone("rebooting: " + why);
    host::reboot(root_, method, why);
  }

 private:
  const fsops::Root& root_;
  lifecycle::Runtime without_;
  bool is_judge_;
};

}  // namespace

std::unique_ptr<Services> make_systemd_services(const fsops::Root& root, lifecycle::Runtime without, bool is_judge) {
  return std::make_unique<SystemdServices>(root, std::move(without), is_judge);
}

}  // namespace mcd::host
