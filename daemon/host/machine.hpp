#pragma once

#include <memory>
#include <string>

#include "daemon/host/disk.hpp"
#include "daemon/host/services.hpp"
#include "daemon/os/system.hpp"
#include "daemon/store/trail.hpp"
#include "fsops/root.hpp"
#include "fsops/transaction.hpp"

namespace mcd::host {

// What an update acts on. Tests pass in their own.
struct Parts {
  Disk& disk;
  Services& services;
  os::System* os;  // Null without ostree.
  store::Trail& trail;
};

// The real parts of a node, or of a tree that stands for one.
class Machine {
 public:
  // Only a process that says who it acts for adds to the trail.
  Machine(const std::string& root, const std::string& sysroot, store::Actor actor = {});
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  const fsops::Root& root() const { return root_; }
  os::System* os() const { return os_.get(); }
  Services& services() const { return *services_; }
  Disk& disk() const { return *disk_; }
  store::Trail& trail() const { return *trail_; }
  Parts parts() const { return {*disk_, *services_, os_.get(), *trail_}; }
  fsops::Transaction transaction() const;

  // For readers; a writer is an Updater.
  std::shared_ptr<void> lock_shared(LockTimeout timeout) const;
  // Whether `mcd-agent start` manages this node right now.
  bool has_daemon() const;
  bool is_running() const;

 private:
  fsops::Root root_;
  std::unique_ptr<os::System> os_;
  std::unique_ptr<Services> services_;
  std::unique_ptr<Disk> disk_;
  std::unique_ptr<store::Trail> trail_;
};

}  // namespace mcd::host
