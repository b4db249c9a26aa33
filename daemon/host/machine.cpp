#include "daemon/host/machine.hpp"

#include "daemon/plan/paths.hpp"
#include "systemd/manager.hpp"

namespace mcd::host {

Machine::Machine(const std::string& root, const std::string& sysroot, store::Actor actor)
    : root_(root),
      os_(os::System::open(root_, sysroot)),
      services_(make_systemd_services(root_,
                                      actor.role == store::Actor::Role::daemon
                                          ? lifecycle::Runtime(lifecycle::Unreachable())
                                          : lifecycle::Offline(),
                                      actor.role == store::Actor::Role::judge)),
      disk_(make_disk(*this)),
      trail_(store::make_disk_trail(
          root_, [this] { return is_running() ? systemd::Manager(root_).boot_id() : ""; }, std::move(actor))) {}

fsops::Transaction Machine::transaction() const { return {root_, paths::own_directory}; }

std::shared_ptr<void> Machine::lock_shared(LockTimeout timeout) const {
  return disk_->lock(fsops::Lock::Mode::shared, timeout);
}

bool Machine::is_running() const { return systemd::Manager::is_running(root_); }

bool Machine::has_daemon() const {
  return !fsops::Lock(root_, paths::daemon_lock, fsops::Lock::Mode::shared).try_acquire();
}

}  // namespace mcd::host
