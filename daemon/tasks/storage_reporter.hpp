#pragma once

#include <string>

#include "daemon/node/daemon.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::tasks {

// Whenever the node is Done at another config, reports how that config's storage differs from what the node was
// provisioned with.
class StorageReporter final : public node::BackgroundTask {
 public:
  StorageReporter(openshift::Api& api, const fsops::Root& root) : api_(api), root_(root) {}

  void run() override;

 private:
  void compare();

  openshift::Api& api_;
  const fsops::Root& root_;
  std::string compared_;  // The config's name.
};

}  // namespace mcd::tasks
