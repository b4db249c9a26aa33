#include "systemd/connection.hpp"

namespace mcd::systemd {
namespace {

// Generators alone may take 90 s of a reload.
constexpr std::chrono::seconds call_limit{180};
constexpr std::chrono::milliseconds retry_pause{100};
constexpr const char* service_interface = "org.freedesktop.systemd1.Service";

}  // namespace

BusObject unit_object(const std::string& unit, const char* interface) {
  char* encoded = nullptr;
  if (sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &encoded) < 0) throw std::bad_alloc();
  const std::unique_ptr<char, decltype(&std::free)> path(encoded, std::free);
  return {manager_object().service, path.get(), interface};
}

Bus& Connection::open() {
  if (!bus || !bus->is_open()) bus = Bus::connect(root);
  return *bus;
}

Reply Connection::call(const BusObject& object, const char* method, const std::vector<Bus::Argument>& arguments) {
  const auto deadline = std::chrono::steady_clock::now() + outage_limit;
  for (;;) {
    try {
      return open().call(object, method, arguments, call_limit);
    } catch (const BusError& error) {
      // A socket that has never answered is no outage.
      if (!bus || !error.is_unanswered() || std::chrono::steady_clock::now() >= deadline) throw;
    }
    Bus::wait([] { return false; }, retry_pause);
  }
}

Reply Connection::get(const BusObject& object, const std::string& name) {
  return call({object.service, object.path, properties_interface}, "Get", {std::string(object.interface), name});
}

std::string Connection::property(const BusObject& object, const std::string& name) { return get(object, name).text(); }

std::string Connection::service_property(const std::string& unit, const std::string& name) {
  return unit.ends_with(".service") ? property(unit_object(unit, service_interface), name) : "";
}

std::string Connection::load_state_of(const std::string& unit) { return property(unit_object(unit), "LoadState"); }

bool Connection::is_gone(const std::string& unit) {
  const auto load = load_state_of(unit);
  return load == "not-found" || load == "masked";
}

bool Connection::has_job(const std::string& unit) { return property(unit_object(unit), "Job") != "/"; }

std::optional<unsigned> Connection::soft_reboots() {
  if (!root.exists("/usr/lib/systemd/system/soft-reboot.target")) return std::nullopt;
  try {
    return std::stoul(property(manager_object(), "SoftRebootsCount"));
  } catch (const BusError& error) {
    if (error.name() != SD_BUS_ERROR_UNKNOWN_PROPERTY) throw;
    return std::nullopt;
  }
}

std::uint64_t Connection::time_of(const std::string& unit, const std::string& event) {
  return std::stoull(property(unit_object(unit), event + "TimestampMonotonic"));
}

bool Connection::is_of_this_boot(const std::string& unit, const std::string& event) {
  if (!boot_began)
    boot_began = soft_reboots() > 0U ? std::stoull(property(manager_object(), "UserspaceTimestampMonotonic")) : 0;
  return time_of(unit, event) > *boot_began;
}

}  // namespace mcd::systemd
