#include "systemd/manager.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "systemd/bus.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::systemd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Generators alone may take 90 s of a reload.
constexpr auto call_limit = 180s;
constexpr auto outage_limit = 30s;
constexpr auto retry_pause = 100ms;
constexpr auto job_check_interval = 1s;

constexpr const char* unit_interface = "org.freedesktop.systemd1.Unit";
constexpr const char* service_interface = "org.freedesktop.systemd1.Service";
constexpr const char* path_interface = "org.freedesktop.systemd1.Path";
constexpr const char* properties_interface = "org.freedesktop.DBus.Properties";

BusObject logind_object() {
  return {"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"};
}

BusObject unit_object(const std::string& unit, const char* interface) {
  char* encoded = nullptr;
  if (sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &encoded) < 0) throw std::bad_alloc();
  const std::unique_ptr<char, decltype(&std::free)> path(encoded, std::free);
  return {manager_object().service, path.get(), interface};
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

}  // namespace

struct Manager::Connection {
  fsops::Root root;
  std::chrono::seconds job_limit;
  std::unique_ptr<Bus> bus;
  std::optional<std::uint64_t> boot_began;

  Bus& open() {
    if (!bus || !bus->is_open()) bus = Bus::connect(root);
    return *bus;
  }

  // Repeats a call that a restart of the bus or of the manager swallowed. Each call that is made here bears repeating.
  Reply call(const BusObject& object, const char* method, const std::vector<Bus::Argument>& arguments = {}) {
    const auto deadline = Clock::now() + outage_limit;
    for (;;) {
      try {
        return open().call(object, method, arguments, call_limit);
      } catch (const BusError& error) {
        // A socket that has never answered is no outage.
        if (!bus || !error.is_unanswered() || Clock::now() >= deadline) throw;
      }
      Bus::wait([] { return false; }, retry_pause);
    }
  }

  Reply get(const BusObject& object, const std::string& name) {
    return call({object.service, object.path, properties_interface}, "Get", {std::string(object.interface), name});
  }

  std::string property(const BusObject& object, const std::string& name) { return get(object, name).text(); }

  std::optional<unsigned> soft_reboots() {
    if (!root.exists("/usr/lib/systemd/system/soft-reboot.target")) return std::nullopt;
    try {
      return std::stoul(property(manager_object(), "SoftRebootsCount"));
    } catch (const BusError& error) {
      if (error.name() != SD_BUS_ERROR_UNKNOWN_PROPERTY) throw;
      return std::nullopt;
    }
  }

  // A unit keeps its times, and its failure, through a soft reboot.
  bool is_of_this_boot(const std::string& unit, const std::string& timestamp) {
    if (!boot_began)
      boot_began = soft_reboots() > 0U ? std::stoull(property(manager_object(), "UserspaceTimestampMonotonic")) : 0;
    return std::stoull(property(unit_object(unit, unit_interface), timestamp)) > *boot_began;
  }

  // The kind is "Condition" or "Assert". A unit that was never tested has a false result too.
  bool has_failed_test(const std::string& unit, const std::string& kind) {
    return is_of_this_boot(unit, kind + "TimestampMonotonic") &&
           property(unit_object(unit, unit_interface), kind + "Result") == "false";
  }

  bool job_exists(const std::string& path) {
    try {
      property({manager_object().service, path, "org.freedesktop.systemd1.Job"}, "State");
      return true;
    } catch (const BusError& error) {
      if (error.name() != SD_BUS_ERROR_UNKNOWN_OBJECT) throw;
      return false;
    }
  }

  // Unset when the job ended while nobody was listening.
  std::optional<std::string> await(const Reply& queued) {
    const auto deadline = Clock::now() + job_limit;
    const auto has_news = [&] { return bus->result_of(queued) || !bus->is_open(); };
    for (;;) {
      Bus::wait(has_news, job_check_interval);
      if (bus->result_of(queued) || !job_exists(queued.text())) return bus->result_of(queued);
      if (Clock::now() >= deadline) {
        throw std::runtime_error(fmt::format("the job is still running after {} s", job_limit.count()));
      }
    }
  }

  std::string service_property(const std::string& unit, const std::string& name) {
    return unit.ends_with(".service") ? property(unit_object(unit, service_interface), name) : "";
  }

  // The job of a Type=simple service is done once it has forked, whatever the program does next.
  void expect_not_failed(const std::string& unit) {
    const auto state = property(unit_object(unit, unit_interface), "SubState");
    if (state != "failed" && !state.starts_with("auto-restart")) return;
    const auto result = service_property(unit, "Result");
    if (state == "failed" || result != "success") {
      throw std::runtime_error("the unit failed" + (result.empty() ? "" : " with result " + result));
    }
  }

  std::string load_state_of(const std::string& unit) {
    return property(unit_object(unit, unit_interface), "LoadState");
  }

  // systemd leaves a unit inactive, and not failed, when it cannot load it or something that it requires or triggers.
  UnitState with_hindrance(const std::string& unit, UnitState state) {
    const auto hindered = [&](std::string why) {
      state.hindrance = std::move(why);
      return state;
    };
    std::set<std::string> seen{unit};
    for (std::vector<std::string> pending{unit}; !pending.empty();) {
      const auto name = std::move(pending.back());
      pending.pop_back();
      const auto object = unit_object(name, unit_interface);
      const auto active = property(object, "ActiveState");
      if (active == "failed") {
        state.failed_requirement = name;
        return hindered(fmt::format("it requires {}, which has failed", name));
      }
      // A start that it took with it is not made up for when it comes back.
      if (const auto restarts = service_property(name, "NRestarts"); name != unit && restarts > "0")
        return hindered(fmt::format("it requires {}, which failed at first", name));
      if (active != "inactive") continue;
      if (name.ends_with(".device")) return hindered(fmt::format("it requires {}, which is not there", name));
      if (has_failed_test(name, "Assert"))
        return hindered((name == unit ? "its" : fmt::format("it requires {}, whose", name)) + " assertion failed");
      for (const auto& requisite : get(object, "Requisite").texts()) {
        if (property(unit_object(requisite, unit_interface), "ActiveState") != "active")
          return hindered(fmt::format("it requires {}, which is not running", requisite));
      }
      const auto load = load_state_of(name);
      if (name != unit && load != "loaded") return hindered(fmt::format("it requires {}, which is {}", name, load));
      if (load == "bad-setting" || load == "error") return hindered("systemd refuses its unit file");
      for (const auto& started : get(object, "Triggers").texts()) {
        if (const auto how = load_state_of(started); how != "loaded")
          return hindered(fmt::format("{} would start {}, which is {}", name == unit ? "it" : name, started, how));
      }
      for (const char* kind : {"Requires", "BindsTo"}) {
        for (auto& required : get(object, kind).texts()) {
          if (seen.insert(required).second) pending.push_back(std::move(required));
        }
      }
    }
    return state;
  }

  bool is_gone(const std::string& unit) {
    const auto load = load_state_of(unit);
    return load == "not-found" || load == "masked";
  }

  bool is_meant_to_start(const std::string& unit) {
    const auto object = unit_object(unit, unit_interface);
    if (has_failed_test(unit, "Condition") || property(object, "UnitFileState") == "disabled") return false;
    for (const char* kind : {"Conflicts", "ConflictedBy"}) {
      for (const auto& rival : get(object, kind).texts()) {
        if (property(unit_object(rival, unit_interface), "ActiveState") != "inactive") return false;
      }
    }
    const auto is_masked = [&](const std::string& service) { return load_state_of(service) == "masked"; };
    return !is_gone(unit) && std::ranges::none_of(get(object, "Triggers").texts(), is_masked);
  }

  UnitState with_nature(const std::string& unit, UnitState state) {
    const auto object = unit_object(unit, unit_interface);
    const auto is_of_the_os = [](const std::string& path) {
      return path.starts_with("/usr/lib/") || path.starts_with("/lib/");
    };
    if (is_of_the_os(property(object, "FragmentPath"))) {
      const bool is_as_shipped = std::ranges::all_of(get(object, "DropInPaths").texts(), is_of_the_os);
      state.source = is_as_shipped ? UnitState::Source::os : UnitState::Source::amended_os;
    }
    state.is_job = service_property(unit, "Type") == "oneshot";
    state.has_trigger = !get(object, "TriggeredBy").texts().empty();
    return state;
  }

  std::set<std::string> units_of_boot() {
    std::set<std::string> seen;
    for (std::vector<std::string> pending{"default.target"}; !pending.empty();) {
      const auto object = unit_object(pending.back(), unit_interface);
      pending.pop_back();
      for (const char* kind : {"Wants", "Requires", "BindsTo"}) {
        for (auto& name : get(object, kind).texts()) {
          if (!name.ends_with(".device") && seen.insert(name).second) pending.push_back(std::move(name));
        }
      }
    }
    return seen;
  }

  // What is left after taking away, again and again, each unit that waits for no other.
  bool has_ordering_cycle() {
    std::map<std::string, std::vector<std::string>> waiting;
    auto units = units_of_boot();
    units.insert(property(unit_object("default.target", unit_interface), "Id"));
    for (const auto& unit : units) waiting[unit] = get(unit_object(unit, unit_interface), "After").texts();
    const auto is_free = [&](const auto& unit) {
      return std::ranges::none_of(unit.second, [&](const std::string& other) { return waiting.contains(other); });
    };
    while (std::erase_if(waiting, is_free) > 0) continue;
    return !waiting.empty();
  }

  bool has_job(const std::string& unit) { return property(unit_object(unit, unit_interface), "Job") != "/"; }

  UnitState state_of(const std::string& unit) {
    using Activity = UnitState::Activity;
    const auto of_unit = [&](const char* name) { return property(unit_object(unit, unit_interface), name); };
    UnitState state;
    // The job first: one that ends between the two questions has left its state by then.
    const bool is_busy = has_job(unit);
    const auto active = of_unit("ActiveState");
    const bool is_at_rest = !is_busy && (active == "inactive" || active == "failed");
    const bool has_run = is_at_rest && is_of_this_boot(unit, "InactiveEnterTimestampMonotonic");
    if (is_at_rest && (active == "inactive" || (!has_run && *boot_began > 0))) {
      if (has_run) {
        const auto status = service_property(unit, "ExecMainStatus");
        return {.activity = Activity::ended, .result = status.empty() || status == "0" ? "" : "exit-code"};
      }
      if (!is_meant_to_start(unit)) return {.is_missing = load_state_of(unit) == "not-found"};
      return with_nature(unit, with_hindrance(unit, {.is_meant_to_start = true}));
    }
    if (unit.ends_with(".service"))
      state.restarts = static_cast<unsigned>(std::stoul(service_property(unit, "NRestarts")));
    if (active == "active" || active == "reloading") {
      const std::chrono::microseconds since(std::stoll(of_unit("ActiveEnterTimestampMonotonic")));
      state.activity = Activity::running;
      state.running_for = std::chrono::floor<std::chrono::milliseconds>(Clock::now().time_since_epoch() - since);
      return state.restarts > 0 ? with_nature(unit, std::move(state)) : state;
    }
    state.result = unit.ends_with(".path") ? property(unit_object(unit, path_interface), "Result")
                                           : service_property(unit, "Result");
    if (state.result == "success") state.result.clear();
    if (state.result == "unit-start-limit-hit")
      state.result_of_service = service_property(property(unit_object(unit, path_interface), "Unit"), "Result");
    // One that a restart has stopped uncleanly is failed too, for as long as its start waits for other units.
    const bool has_failed = is_at_rest && active == "failed";
    const bool is_restarting = of_unit("SubState").starts_with("auto-restart") || (state.restarts > 0 && !has_failed);
    state.activity = has_failed ? Activity::failed : is_restarting ? Activity::restarting : Activity::starting;
    state.has_program_exited = state.activity == Activity::restarting && service_property(unit, "ExecMainCode") > "0";
    return with_nature(unit, std::move(state));
  }

  void infer_success(const std::string& verb, const std::string& unit) {
    const auto state = property(unit_object(unit, unit_interface), "ActiveState");
    const bool is_down = state == "inactive" || state == "failed";
    const bool is_up = state == "active" || (state == "inactive" && service_property(unit, "Type") == "oneshot");
    if (verb == "stop" ? !is_down : !is_up) {
      throw std::runtime_error("the job's result was lost, and the unit is " + state);
    }
    const auto result = verb == "reload" ? service_property(unit, "ReloadResult") : "";
    if (!result.empty() && result != "success") throw std::runtime_error("the reload ended with result " + result);
  }

  void run_job(const std::string& verb, const char* method, const std::string& name) {
    const auto unit = with_unit_type(name);
    attempting(verb + " " + unit, [&] {
      if (bus) bus->forget_jobs();
      const auto result = await(call(manager_object(), method, {unit, std::string("replace")}));
      if (!result) infer_success(verb, unit);
      if (result == "invalid") throw std::runtime_error("the unit is not active");
      if (result && result != "done" && result != "skipped") {
        throw std::runtime_error(fmt::format("the job ended with result {}; see journalctl -u {}", *result, unit));
      }
      if (verb != "stop") expect_not_failed(unit);
    });
  }

  // Not through `call`: a node need not have logind, so its silence is not waited out.
  std::optional<Reply> ask_logind(const BusObject& object, const char* method,
                                  const std::vector<Bus::Argument>& arguments) {
    try {
      if (!open().is_direct()) return bus->call(object, method, arguments, outage_limit);
    } catch (const BusError& error) {
      if (error.name() == SD_BUS_ERROR_ACCESS_DENIED || error.name().ends_with(".BlockedByInhibitorLock")) throw;
    }
    return {};
  }

  bool is_shutting_down() {
    if (property(manager_object(), "SystemState") == "stopping") return true;
    const auto logind = logind_object();
    const auto preparing = ask_logind({logind.service, logind.path, properties_interface}, "Get",
                                      {std::string(logind.interface), std::string("PreparingForShutdown")});
    return preparing && preparing->text() == "true";
  }

  // logind's own flag for a kexec needs the kernel loaded already, which is before ostree has finalized its entry.
  bool ask_logind_for(Shutdown kind) {
    constexpr std::uint64_t soft_reboot_flag = 1U << 2;
    const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch());
    const auto logind = logind_object();
    if (kind == Shutdown::kexec)
      return ask_logind(logind, "ScheduleShutdown", {std::string("kexec"), std::uint64_t(now.count())}).has_value();
    if (kind == Shutdown::soft_reboot) return ask_logind(logind, "RebootWithFlags", {soft_reboot_flag}).has_value();
    return ask_logind(logind, "Reboot", {false}).has_value();
  }

  void reboot(const std::string& why, Shutdown kind) {
    if (bus && bus->is_direct()) bus.reset();  // The bus daemon may be there by now, and logind with it.
    if (is_shutting_down()) return;
    // It finalizes as it stops. A path unit starts it after staging, but a prompt reboot would cancel that job.
    if (root.exists("/run/ostree/staged-deployment")) run_job("start", "StartUnit", "ostree-finalize-staged.service");

    ask_logind(logind_object(), "SetWallMessage", {why, true});
    if (ask_logind_for(kind)) return;
    try {
      // The shutdown can swallow logind's answer, or someone else may have asked first.
      if (is_shutting_down()) return;
      call(manager_object(), "StartUnit", {target_of(kind), std::string("replace-irreversibly")});
    } catch (const BusError& error) {
      // It can swallow these answers too, and then takes the manager's sockets away.
      if (!error.is_unanswered() || Bus::has_socket(root)) throw;
    }
  }
};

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

void Manager::start(const std::string& unit) { connection_->run_job("start", "StartUnit", unit); }
void Manager::start_in_background(const std::string& unit) {
  attempting("start " + unit, [&] {
    connection_->call(manager_object(), "StartUnit", {unit, std::string("replace")});
  });
}

void Manager::stop(const std::string& unit) { connection_->run_job("stop", "StopUnit", unit); }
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
  connection_->run_job("restart", "RestartUnit", unit);
}

void Manager::reload(const std::string& unit) { connection_->run_job("reload", "ReloadUnit", unit); }

bool Manager::has_job(const std::string& unit) {
  return attempting("ask for the job of " + unit, [&] { return connection_->has_job(unit); });
}

bool Manager::has_failed(const std::string& unit) {
  return attempting("ask for the state of " + unit, [&] {
    return connection_->property(unit_object(unit, unit_interface), "ActiveState") == "failed";
  });
}

void Manager::reboot(const std::string& why, Shutdown kind) {
  attempting("reboot", [&] { connection_->reboot(why, kind); });
}

bool Manager::is_under_way(Shutdown kind) { return has_job(target_of(kind)); }

bool Manager::would_lose(const std::string& mount_unit) {
  return attempting("look at " + mount_unit, [&] {
    const auto object = unit_object(mount_unit, unit_interface);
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
  return attempting("ask whether the node is shutting down", [&] { return connection_->is_shutting_down(); });
}

SystemState Manager::system_state() {
  const auto state =
      attempting("ask how the boot stands", [&] { return connection_->property(manager_object(), "SystemState"); });
  if (state == "initializing" || state == "starting") return SystemState::starting;
  if (state == "maintenance") return SystemState::maintenance;
  return state == "stopping" ? SystemState::stopping : SystemState::running;
}

UnitState Manager::state_of(const std::string& unit) {
  return attempting("ask how " + unit + " fares", [&] { return connection_->state_of(unit); });
}

std::set<std::string> Manager::wanted_units() {
  return attempting("ask which units the boot wants", [&] { return connection_->units_of_boot(); });
}

bool Manager::has_ordering_cycle() {
  return attempting("ask how the boot is ordered", [&] { return connection_->has_ordering_cycle(); });
}

bool Manager::is_defined_by(const std::string& unit, const std::string& path) {
  return attempting("look for " + unit, [&] {
    const auto object = unit_object(unit, unit_interface);
    return connection_->property(object, "FragmentPath") == path || connection_->property(object, "SourcePath") == path;
  });
}

bool Manager::is_gone(const std::string& unit) {
  return attempting("look for " + unit, [&] { return connection_->is_gone(unit); });
}

}  // namespace mcd::systemd
