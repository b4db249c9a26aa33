#include "systemd/inspection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace mcd::systemd {
namespace {

constexpr const char* path_interface = "org.freedesktop.systemd1.Path";

// The kind is "Condition" or "Assert". A unit that was never tested has a false result too.
bool has_failed_test(Connection& connection, const std::string& unit, const std::string& kind) {
  return connection.is_of_this_boot(unit, kind) && connection.property(unit_object(unit), kind + "Result") == "false";
}

bool awaits_restart(Connection& connection, const std::string& unit) {
  return connection.property(unit_object(unit), "SubState").starts_with("auto-restart");
}

unsigned restarts_of(Connection& connection, const std::string& unit) {
  return unit.ends_with(".service") ? static_cast<unsigned>(std::stoul(connection.service_property(unit, "NRestarts")))
                                    : 0;
}

// Whether `required` has crashed, in which case it becomes the state's hindrance. A restart does not make up for that,
// since it brings back only the units that `required` wants.
bool note_crash(Connection& connection, const std::string& required, UnitState& state) {
  const bool has_failed = connection.property(unit_object(required), "ActiveState") == "failed";
  const bool will_restart = awaits_restart(connection, required);
  if (!has_failed && !will_restart && restarts_of(connection, required) == 0) return false;
  state.hindrance = fmt::format("it requires {}, which {}", required, has_failed ? "has failed" : "failed at first");
  state.failed_requirement = has_failed && connection.is_of_this_boot(required, "InactiveEnter") ? required : "";
  state.awaits_requirement = will_restart;
  return true;
}

// systemd stops a unit, as anyone else would, when one that it is bound to goes down. The furthest crash is the cause.
void note_lost_binding(Connection& connection, const std::string& unit, UnitState& state) {
  std::set<std::string> seen{unit};
  for (std::vector<std::string> pending{unit}; !pending.empty();) {
    const auto object = unit_object(pending.back());
    pending.pop_back();
    for (auto& bound : connection.get(object, "BindsTo").texts()) {
      if (!seen.insert(bound).second) continue;
      // A count of restarts outlasts both a clean stop and the start of the units that are bound to it.
      if (connection.property(unit_object(bound), "ActiveState") != "inactive" &&
          connection.time_of(bound, "InactiveEnter") > connection.time_of(unit, "InactiveExit"))
        note_crash(connection, bound, state);
      pending.push_back(std::move(bound));
    }
  }
}

// systemd leaves a unit inactive, and not failed, when it cannot load it or something that it requires or triggers.
UnitState with_hindrance(Connection& connection, const std::string& unit, UnitState state) {
  const auto hindered = [&](std::string why) {
    state.hindrance = std::move(why);
    return state;
  };
  std::set<std::string> seen{unit};
  for (std::vector<std::string> pending{unit}; !pending.empty();) {
    const auto name = std::move(pending.back());
    pending.pop_back();
    const auto object = unit_object(name);
    if (name != unit && note_crash(connection, name, state)) return state;
    if (name != unit && connection.property(object, "ActiveState") != "inactive") continue;
    if (name.ends_with(".device")) return hindered(fmt::format("it requires {}, which is not there", name));
    if (has_failed_test(connection, name, "Assert"))
      return hindered((name == unit ? "its" : fmt::format("it requires {}, whose", name)) + " assertion failed");
    for (const auto& requisite : connection.get(object, "Requisite").texts()) {
      if (connection.property(unit_object(requisite), "ActiveState") != "active")
        return hindered(fmt::format("it requires {}, which is not running", requisite));
    }
    const auto load = connection.load_state_of(name);
    if (name != unit && load != "loaded") return hindered(fmt::format("it requires {}, which is {}", name, load));
    if (load == "bad-setting" || load == "error") return hindered("systemd refuses its unit file");
    for (const auto& started : connection.get(object, "Triggers").texts()) {
      if (const auto how = connection.load_state_of(started); how != "loaded")
        return hindered(fmt::format("{} would start {}, which is {}", name == unit ? "it" : name, started, how));
    }
    for (const char* kind : {"Requires", "BindsTo"}) {
      for (auto& required : connection.get(object, kind).texts()) {
        if (seen.insert(required).second) pending.push_back(std::move(required));
      }
    }
  }
  return state;
}

bool is_meant_to_start(Connection& connection, const std::string& unit) {
  const auto object = unit_object(unit);
  if (has_failed_test(connection, unit, "Condition") || connection.property(object, "UnitFileState") == "disabled")
    return false;
  for (const char* kind : {"Conflicts", "ConflictedBy"}) {
    for (const auto& rival : connection.get(object, kind).texts()) {
      if (connection.property(unit_object(rival), "ActiveState") != "inactive") return false;
    }
  }
  const auto is_masked = [&](const std::string& service) { return connection.load_state_of(service) == "masked"; };
  return !connection.is_gone(unit) && std::ranges::none_of(connection.get(object, "Triggers").texts(), is_masked);
}

UnitState with_nature(Connection& connection, const std::string& unit, UnitState state) {
  const auto object = unit_object(unit);
  const auto is_of_the_os = [](const std::string& path) {
    return path.starts_with("/usr/lib/") || path.starts_with("/lib/");
  };
  if (is_of_the_os(connection.property(object, "FragmentPath"))) {
    const bool is_as_shipped = std::ranges::all_of(connection.get(object, "DropInPaths").texts(), is_of_the_os);
    state.source = is_as_shipped ? UnitState::Source::os : UnitState::Source::amended_os;
  }
  state.is_job = connection.service_property(unit, "Type") == "oneshot";
  state.has_trigger = !connection.get(object, "TriggeredBy").texts().empty();
  return state;
}

}  // namespace

std::set<std::string> units_of_boot(Connection& connection) {
  std::set<std::string> seen;
  for (std::vector<std::string> pending{"default.target"}; !pending.empty();) {
    const auto unit = std::move(pending.back());
    pending.pop_back();
    std::set<std::string> found;
    for (const char* kind : {"Wants", "Requires", "BindsTo"}) {
      for (auto& name : connection.get(unit_object(unit), kind).texts()) {
        if (!name.ends_with(".device") && !seen.contains(name)) found.insert(std::move(name));
      }
    }
    // A masked unit still lists what its `.wants` directory has, but starts none of it.
    if (found.empty() || connection.is_gone(unit)) continue;
    pending.insert(pending.end(), found.begin(), found.end());
    seen.merge(found);
  }
  return seen;
}

// What is left after taking away, again and again, each unit that waits for no other.
bool has_ordering_cycle(Connection& connection) {
  std::map<std::string, std::vector<std::string>> waiting;
  auto units = units_of_boot(connection);
  units.insert(connection.property(unit_object("default.target"), "Id"));
  for (const auto& unit : units) waiting[unit] = connection.get(unit_object(unit), "After").texts();
  const auto is_free = [&](const auto& unit) {
    return std::ranges::none_of(unit.second, [&](const std::string& other) { return waiting.contains(other); });
  };
  while (std::erase_if(waiting, is_free) > 0) continue;
  return !waiting.empty();
}

UnitState state_of(Connection& connection, const std::string& unit) {
  using Activity = UnitState::Activity;
  UnitState state;
  // The job first: one that ends between the two questions has left its state by then.
  const bool is_busy = connection.has_job(unit);
  const auto active = connection.property(unit_object(unit), "ActiveState");
  const bool is_at_rest = !is_busy && (active == "inactive" || active == "failed");
  const bool has_run = is_at_rest && connection.is_of_this_boot(unit, "InactiveEnter");
  if (is_at_rest && (active == "inactive" || (!has_run && *connection.boot_began > 0))) {
    if (has_run) {
      const auto status = connection.service_property(unit, "ExecMainStatus");
      state = {.activity = Activity::ended, .result = status.empty() || status == "0" ? "" : "exit-code"};
      note_lost_binding(connection, unit, state);
      return state.hindrance.empty() ? state : with_nature(connection, unit, state);
    }
    if (!is_meant_to_start(connection, unit)) return {.is_missing = connection.load_state_of(unit) == "not-found"};
    return with_nature(connection, unit, with_hindrance(connection, unit, {.is_meant_to_start = true}));
  }
  state.restarts = restarts_of(connection, unit);
  if (active == "active" || active == "reloading") {
    const std::chrono::microseconds since(connection.time_of(unit, "ActiveEnter"));
    state.activity = Activity::running;
    state.running_for =
        std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now().time_since_epoch() - since);
    return state.restarts > 0 ? with_nature(connection, unit, std::move(state)) : state;
  }
  state.result = unit.ends_with(".path") ? connection.property(unit_object(unit, path_interface), "Result")
                                         : connection.service_property(unit, "Result");
  if (state.result == "success") state.result.clear();
  if (state.result == "unit-start-limit-hit")
    state.result_of_service =
        connection.service_property(connection.property(unit_object(unit, path_interface), "Unit"), "Result");
  // One that a restart has stopped uncleanly is failed too, for as long as its start waits for other units.
  const bool has_failed = is_at_rest && active == "failed";
  const bool is_restarting = awaits_restart(connection, unit) || (state.restarts > 0 && !has_failed);
  state.activity = has_failed ? Activity::failed : is_restarting ? Activity::restarting : Activity::starting;
  if (has_failed) note_lost_binding(connection, unit, state);
  if (state.activity == Activity::restarting)
    state.program_exited_at = std::stoull(connection.service_property(unit, "ExecMainExitTimestampMonotonic"));
  return with_nature(connection, unit, std::move(state));
}

}  // namespace mcd::systemd
