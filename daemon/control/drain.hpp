#pragma once

#include <string>

#include "daemon/cluster/api.hpp"
#include "daemon/cluster/events.hpp"
#include "daemon/control/pacer.hpp"

namespace mcd::control {

// The daemon's side of the drain protocol: it asks in one annotation, and the controller answers in another.
class Drainer {
 public:
  Drainer(cluster::Api& api, cluster::Events& events, Pacer& pacer) : api_(api), events_(events), pacer_(pacer) {}

  // Each returns once the controller has answered, and can be repeated after a crash.
  void drain(const std::string& config);
  // Does nothing unless one is owed, or `ends_update`. Leaves a cordon that an administrator set.
  void uncordon(const std::string& config, bool ends_update);
  // A drain was asked for, or an uncordon is still unanswered.
  bool owes_uncordon() const;

 private:
  cluster::NodeView node() const { return api_.node().value_or(cluster::NodeView()); }
  bool await(const std::string& request, loop::Duration timeout);

  cluster::Api& api_;
  cluster::Events& events_;
  Pacer& pacer_;
};

}  // namespace mcd::control
