#include "systemd/manager.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "systemd/connection.hpp"
#include "systemd/inspection.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::systemd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto job_check_interval = 1s;

BusObject logind_object() {
  return {"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"};
}

template <typename Work>
auto attempting(const std::string& operation, Work work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot {}: {}", operation, error.what()));
  }
}

std::string target_of(Manager::Shutdown kind) {
  constexpr std::array targets{"reboot.target", "kexec.target", "soft-reboot.target"};
  return targets.at(static_cast<std::size_t>(kind));
}

// As systemctl reads a name.
std::string with_unit_type(const std::string& name) { return UnitName::parse(name) ? name : name + ".service"; }

bool job_exists(Connection& connection, const std::string& path) {
  try {
    connection.property({manager_object().service, path, "org.freedesktop.systemd1.Job"}, "State");
    return true;
  } catch (const BusError& error) {
    if (error.name() != SD_BUS_ERROR_UNKNOWN_OBJECT) throw;
    return false;
  }
}

// Unset when the job ended while nobody was listening.
std::optional<std::string> await(Connection& connection, const Reply& queued) {
  const auto deadline = Clock::now() + connection.job_limit;
  const auto has_news = [&] { return connection.bus->result_of(queued) || !connection.bus->is_open(); };
  for (;;) {
    Bus::wait(has_news, job_check_interval);
    if (connection.bus->result_of(queued) || !job_exists(connection, queued.text()))
      return connection.bus->result_of(queued);
    if (Clock::now() >= deadline) {
      throw std::runtime_error(fmt::format("the job is still running after {} s", connection.job_limit.count()));
    }
  }
}

// The job of a Type=simple service is done once it has forked, whatever the program does next.
void expect_not_failed(Connection& connection, const std::string& unit) {
  const auto state = connection.property(unit_object(unit), "SubState");
  if (state != "failed" && !state.starts_with("auto-restart")) return;
  const auto result = connection.service_property(unit, "Result");
  if (state == "failed" || result != "success") {
    throw std::runtime_error("the unit failed" + (result.empty() ? "" : " with result " + result));
  }
}

void infer_success(Connection& connection, const std::string& verb, const std::string& unit) {
  const auto state = connection.property(unit_object(unit), "ActiveState");
  const bool is_down = state == "inactive" || state == "failed";
  const bool is_up =
      state == "active" || (state == "inactive" && connection.service_property(unit, "Type") == "oneshot");
  if (verb == "stop" ? !is_down : !is_up) {
    throw std::runtime_error("the job's result was lost, and the unit is " + state);
  }
  const auto result = verb == "reload" ? connection.service_property(unit, "ReloadResult") : "";
  if (!result.empty() && result != "success") throw std::runtime_error("the reload ended with result " + result);
}

void run_job(Connection& connection, const std::string& verb, const char* method, const std::string& name) {
  const auto unit = with_unit_type(name);
  attempting(verb + " " + unit, [&] {
    if (connection.bus) connection.bus->forget_jobs();
    const auto result = await(connection, connection.call(manager_object(), method, {unit, std::string("replace")}));
    if (!result) infer_success(connection, verb, unit);
    if (result == "invalid") throw std::runtime_error("the unit is not active");
    if (result && result != "done" && result != "skipped") {
      throw std::runtime_error(fmt::format("the job ended with result {}; see journalctl -u {}", *result, unit));
    }
    if (verb != "stop") expect_not_failed(connection, unit);
  });
}

// Not through `call`: a node need not have logind, so its silence is not waited out.
std::optional<Reply> ask_logind(Connection& connection, const BusObject& object, const char* method,
                                const std::vector<Bus::Argument>& arguments) {
  try {
    if (!connection.open().is_direct()) return connection.bus->call(object, method, arguments, outage_limit);
  } catch (const BusError& error) {
    if (error.name() == SD_BUS_ERROR_ACCESS_DENIED || error.name().ends_with(".BlockedByInhibitorLock")) throw;
  }
  return {};
}

bool is_shutting_down(Connection& connection) {
  if (connection.property(manager_object(), "SystemState") == "stopping") return true;
  const auto logind = logind_object();
  const auto preparing = ask_logind(connection, {logind.service, logind.path, properties_interface}, "Get",
                                    {std::string(logind.interface), std::string("PreparingForShutdown")});
  return preparing && preparing->text() == "true";
}

// logind's own flag for a kexec needs the kernel loaded already, which is before ostree has finalized its entry.
bool ask_logind_for(Connection& connection, Manager::Shutdown kind) {
  constexpr std::uint64_t soft_reboot_flag = 1U << 2;
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch());
  const auto logind = logind_object();
  if (kind == Manager::Shutdown::kexec)
    return ask_logind(connection, logind, "ScheduleShutdown", {std::string("kexec"), std::uint64_t(now.count())})
        .has_value();
  if (kind == Manager::Shutdown::soft_reboot)
    return ask_logind(connection, logind, "RebootWithFlags", {soft_reboot_flag}).has_value();
  return ask_logind(connection, logind, "Reboot", {false}).has_value();
}

void reboot(Connection& connection, const std::string& why, Manager::Shutdown kind) {
  // The bus daemon may be there by now, and logind with it.
  if (connection.bus && connection.bus->is_direct()) connection.bus.reset();
  if (is_shutting_down(connection)) return;
  // It finalizes as it stops. A path unit starts it after staging, but a prompt reboot would cancel that job.
  if (connection.root.exists("/run/ostree/staged-deployment"))
    run_job(connection, "start", "StartUnit", "ostree-finalize-staged.service");

  ask_logind(connection, logind_object(), "SetWallMessage", {why, true});
  if (ask_logind_for(connection, kind)) return;
  try {
    // The shutdown can swallow logind's answer, or someone else may have asked first.
    if (is_shutting_down(connection)) return;
    connection.call(manager_object(), "StartUnit", {target_of(kind), std::string("replace-irreversibly")});
  } catch (const BusError& error) {
    // It can swallow these answers too, and then takes the manager's sockets away.
    if (!error.is_unanswered() || Bus::has_socket(connection.root)) throw;
  }
}

}  // namespace

bool Manager::is_running(const fsops::Root& root) { return Bus::has_socket(root); }

Manager::Manager(const fsops::Root& root, std::chrono::seconds job_limit)
    : connection_(new Connection{fsops::Root(root.path()), job_limit}) {}

Manager::~Manager() = default;

void Manager::daemon_reload() {
  attempting("reload systemd", [&] { connection_->call(manager_object(), "Reload"); });
}

void Manager::extend_boot() {
  const std::string target = "default.target";
  if (has_job(target)) start_in_background(target);
}

void Manager::start(const std::string& unit) { run_job(*connection_, "start", "StartUnit", unit); }
void Manager::start_in_background(const std::string& unit) {
  attempting("start " + unit, [&] {
    connection_->call(manager_object(), "StartUnit", {unit, std::string("replace")});
  });
}

void Manager::stop(const std::string& unit) { run_job(*connection_, "stop", "StopUnit", unit); }
void Manager::reset_failed(const std::string& unit) {
  try {
    connection_->call(manager_object(), "ResetFailedUnit", {with_unit_type(unit)});
  } catch (const BusError&) {
    return;  // A unit that is not loaded has nothing to reset, and the next job reports any other trouble.
  }
}

// A unit that has crashed on a bad file may have reached its start limit, and would then not start on a good one.
void Manager::restart(const std::string& unit) {
  reset_failed(unit);
  run_job(*connection_, "restart", "RestartUnit", unit);
}

void Manager::reload(const std::string& unit) { run_job(*connection_, "reload", "ReloadUnit", unit); }

bool Manager::has_job(const std::string& unit) {
  return attempting("ask for the job of " + unit, [&] { return connection_->has_job(unit); });
}

bool Manager::has_failed(const std::string& unit) {
  return attempting("ask for the state of " + unit,
                    [&] { return connection_->property(unit_object(unit), "ActiveState") == "failed"; });
}

void Manager::reboot(const std::string& why, Shutdown kind) {
  attempting("reboot", [&] { systemd::reboot(*connection_, why, kind); });
}

bool Manager::is_under_way(Shutdown kind) { return has_job(target_of(kind)); }

bool Manager::would_lose(const std::string& mount_unit) {
  return attempting("look at " + mount_unit, [&] {
    const auto object = unit_object(mount_unit);
    return connection_->property(object, "ActiveState") == "active" &&
           connection_->property(object, "FragmentPath").empty() &&
           std::ranges::count(connection_->get(object, "Conflicts").texts(), "umount.target") > 0;
  });
}

std::optional<unsigned> Manager::soft_reboots() {
  return attempting("ask which boot this is", [&] { return connection_->soft_reboots(); });
}

std::string Manager::boot_id() {
  constexpr const char* path = "/proc/sys/kernel/random/boot_id";
  auto id = connection_->root.read(path).value_or("");
  std::erase_if(id, [](char c) { return c == '-' || c == '\n'; });
  if (id.size() != 32 || id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw std::runtime_error(fmt::format("no boot ID in {} beneath {}", path, connection_->root.path()));
  }
  return id;
}

std::chrono::microseconds Manager::uptime() {
  const auto started = attempting("ask when systemd started", [&] {
    return connection_->property(manager_object(), "UserspaceTimestampMonotonic");
  });
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch()) -
         std::chrono::microseconds(std::stoll(started));
}

bool Manager::is_shutting_down() {
  return attempting("ask whether the node is shutting down", [&] { return systemd::is_shutting_down(*connection_); });
}

SystemState Manager::system_state() {
  const auto state =
      attempting("ask how the boot stands", [&] { return connection_->property(manager_object(), "SystemState"); });
  if (state == "initializing" || state == "starting") return SystemState::starting;
  if (state == "maintenance") return SystemState::maintenance;
  return state == "stopping" ? SystemState::stopping : SystemState::running;
}

UnitState Manager::state_of(const std::string& unit) {
  return attempting("ask how " + unit + " fares", [&] { return systemd::state_of(*connection_, unit); });
}

std::set<std::string> Manager::wanted_units() {
  return attempting("ask which units the boot wants", [&] { return units_of_boot(*connection_); });
}

bool Manager::has_ordering_cycle() {
  return attempting("ask how the boot is ordered", [&] { return systemd::has_ordering_cycle(*connection_); });
}

bool Manager::is_defined_by(const std::string& unit, const std::string& path) {
  return attempting("look for " + unit, [&] {
    const auto object = unit_object(unit);
    return connection_->property(object, "FragmentPath") == path || connection_->property(object, "SourcePath") == path;
  });
}

bool Manager::is_gone(const std::string& unit) {
  return attempting("look for " + unit, [&] { return connection_->is_gone(unit); });
}

}  // namespace mcd::systemd
