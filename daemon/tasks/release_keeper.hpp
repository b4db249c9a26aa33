#pragma once

#include <chrono>
#include <optional>

#include "daemon/host/machine.hpp"
#include "daemon/images/release_registry.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/tasks/release_duty.hpp"

namespace mcd::tasks {

// Reports what the node's own release registry holds, and frees its storage once the cluster has given it up. On a
// node without that storage it makes no request and sets no timer.
class ReleaseKeeper {
 public:
  ReleaseKeeper(openshift::Api& api, const host::Machine& machine)
      : api_(api), machine_(machine), registry_(machine.root()) {}

  void run();

 private:
  void watch_if_in_use();
  void changed(const nlohmann::json* resource);
  void act();
  void report(images::Releases releases);
  void rest(loop::Duration duration);

  openshift::Api& api_;
  const host::Machine& machine_;
  images::ReleaseRegistry registry_;
  std::chrono::steady_clock::time_point next_look_;
  std::optional<kube::ObjectWatch> watch_;
  ReleaseFacts facts_;
  bool is_due_ = false;
  loop::Source timer_;
};

}  // namespace mcd::tasks
