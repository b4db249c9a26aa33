#pragma once

#include <functional>
#include <string>

#include "daemon/cluster/api.hpp"
#include "daemon/cluster/events.hpp"

namespace mcd::cluster {

// The daemon's side of the drain protocol: it asks in one annotation, and the controller answers in another.
class Drainer {
 public:
  // Runs the loop until the condition holds, and returns false at the timeout. It may throw to give the wait up.
  using Wait = std::function<bool(const std::function<bool()>&, loop::Duration)>;

  Drainer(Api& api, Events& events, Wait wait) : api_(api), events_(events), wait_(std::move(wait)) {}

  // Each returns once the controller has answered, and can be repeated after a crash.
  void drain(const std::string& config);
  // Leaves a cordon that an administrator set.
  void uncordon(const std::string& config);
  // A drain was asked for, or an uncordon is still unanswered.
  bool owes_uncordon() const;

 private:
  NodeView node() const { return api_.node().value_or(NodeView()); }
  bool await(const std::string& request, loop::Duration timeout);

  Api& api_;
  Events& events_;
  Wait wait_;
};

}  // namespace mcd::cluster
