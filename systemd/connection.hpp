#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fsops/root.hpp"
#include "systemd/bus.hpp"

namespace mcd::systemd {

constexpr const char* unit_interface = "org.freedesktop.systemd1.Unit";
constexpr const char* properties_interface = "org.freedesktop.DBus.Properties";
constexpr std::chrono::seconds outage_limit{30};

BusObject unit_object(const std::string& unit, const char* interface = unit_interface);

// A Manager's way to its systemd, which outlasts a restart of either that or the bus.
struct Connection {
  fsops::Root root;
  std::chrono::seconds job_limit;
  std::unique_ptr<Bus> bus;
  std::optional<std::uint64_t> boot_began;  // Zero unless the boot is a soft one. Set by `is_of_this_boot`.

  Bus& open();
  // Repeats a call that a restart of the bus or of the manager swallowed. Each call that is made here bears repeating.
  Reply call(const BusObject& object, const char* method, const std::vector<Bus::Argument>& arguments = {});
  Reply get(const BusObject& object, const std::string& name);
  std::string property(const BusObject& object, const std::string& name);
  // Empty for any other type of unit.
  std::string service_property(const std::string& unit, const std::string& name);
  std::string load_state_of(const std::string& unit);
  bool is_gone(const std::string& unit);
  bool has_job(const std::string& unit);
  std::optional<unsigned> soft_reboots();
  // In monotonic microseconds, of the latest event such as "ActiveEnter". Zero if there was none.
  std::uint64_t time_of(const std::string& unit, const std::string& event);
  // A unit keeps its times, and its failure, through a soft reboot.
  bool is_of_this_boot(const std::string& unit, const std::string& event);
};

}  // namespace mcd::systemd
