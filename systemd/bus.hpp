#pragma once

#include <systemd/sd-bus.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::systemd {

class BusError : public std::runtime_error {
 public:
  BusError(std::string name, const std::string& message) : std::runtime_error(message), name_(std::move(name)) {}
  const std::string& name() const { return name_; }
  // The call may or may not have arrived, as opposed to having been refused.
  bool is_unanswered() const;

 private:
  std::string name_;
};

struct BusObject {
  const char* service;
  std::string path;
  const char* interface;
};

BusObject manager_object();

class Reply {
 public:
  explicit Reply(sd_bus_message* message) : message_(sd_bus_message_ref(message), sd_bus_message_unref) {}
  std::string sender() const;
  // The first value, also inside a variant: a string or an object path as it is, a boolean as "true" or "false", and
  // of a job its path.
  std::string text() const;
  // Of a property that is a list of strings.
  std::vector<std::string> texts() const;

 private:
  std::shared_ptr<sd_bus_message> message_;
};

// One connection to a root's service manager. Each wait runs the thread's default event loop and has a time limit.
class Bus {
 public:
  using Duration = std::chrono::milliseconds;
  using Argument = std::variant<std::string, bool, std::uint64_t>;

  static bool has_socket(const fsops::Root& root);
  // Through the bus daemon, or else straight to the manager. Throws BusError.
  static std::unique_ptr<Bus> connect(const fsops::Root& root);
  // Handles events until `done` is true or the time is up, and returns `done`.
  static bool wait(const std::function<bool()>& done, Duration limit);

  Bus(const fsops::Root& root, const std::string& socket_path, bool is_direct);
  Bus(const Bus&) = delete;
  Bus& operator=(const Bus&) = delete;

  bool is_open() const { return sd_bus_is_open(bus_.get()) > 0; }
  // A direct connection reaches no other service, such as logind.
  bool is_direct() const { return is_direct_; }
  Reply call(const BusObject& object, const char* method, const std::vector<Argument>& arguments, Duration limit);
  // How the job that `queued` announced ended, once this connection has heard.
  std::optional<std::string> result_of(const Reply& queued) const;
  void forget_jobs() { results_.clear(); }

 private:
  static int on_job_removed(sd_bus_message* message, void* self, sd_bus_error* error);

  bool is_direct_;
  // By sender and job. Anyone on the bus can send a signal, so it counts only from the peer that queued the job.
  std::map<std::pair<std::string, std::string>, std::string> results_;
  std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)> bus_{nullptr, sd_bus_close_unref};
};

}  // namespace mcd::systemd
