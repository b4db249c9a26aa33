#pragma once

#include <memory>
#include <string>

#include "fsops/root.hpp"

namespace mcd::systemd {

// The service manager of a root, over the bus socket beneath that root and never any other. Calls return when the job
// has ended, run the thread's default sd-event loop meanwhile, and throw std::runtime_error with the unit and result.
class Manager {
 public:
  // False for an offline tree.
  static bool is_running(const fsops::Root& root);

  explicit Manager(const fsops::Root& root);
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  ~Manager();

  void daemon_reload();
  void start(const std::string& unit);
  void stop(const std::string& unit);
  void restart(const std::string& unit);
  void reload(const std::string& unit);
  // Returns once the reboot is queued.
  void reboot(const std::string& why);
  // Of the running manager, as 32 hex digits. A container has its own.
  std::string boot_id();
  bool is_shutting_down();

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace mcd::systemd
