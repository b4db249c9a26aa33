#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "daemon/host/events.hpp"
#include "daemon/lifecycle/decision.hpp"
#include "daemon/runtime/loop.hpp"
#include "rendering/disruption.hpp"

namespace mcd::engine {

// What the daemon tells its control plane. Each can be repeated.
namespace message {

// The first annotations of a node for which the control plane knows no config, named as provisioning names them.
struct Seed {
  std::map<std::string, std::string> fields;
};
struct Working {
  plan::TargetName target;
  bool is_scheduled = false;
  bool is_rebooting = false;
  bool is_by_hand = false;
};
struct Done {
  plan::TargetName target;
};
struct Failed {
  lifecycle::NodeState state = lifecycle::NodeState::degraded;
  std::string reason;
  std::string finalization_error;
  bool ends_update = false;  // Nothing is left of the update that was scheduled.
  bool is_by_hand = false;
};
// A reason that leaves the state as it is.
struct Waiting {
  struct ForUnpause {};
  struct ForWindow {
    std::int64_t opens = 0;
  };
  std::string reason;
  std::variant<std::monostate, ForUnpause, ForWindow> wait;  // `pool` tells these two from every other.
};
struct Drain {
  plan::TargetName target;
};
struct Uncordon {
  using Cause = lifecycle::decision::Uncordon::Cause;
  std::string config;
  Cause cause = Cause::completion;
};
struct Withdraw {
  plan::TargetName held;
  bool is_complete = false;
};
struct Acknowledge {
  bool forgets_failures = false;
};

}  // namespace message

using Message = std::variant<message::Seed, message::Working, message::Done, message::Failed, message::Waiting,
                             message::Drain, message::Uncordon, message::Withdraw, message::Acknowledge>;

enum class Milestone { applying, applied, os_staged, needs_no_reboot, rebooting, rebooted };

// The answer to a question that is asked in the background.
template <typename Value>
struct Fetched {
  std::optional<Value> value;
  std::string waiting_for;  // Set once a try has failed.
};

struct ClusterPolicy {
  rendering::DisruptionPolicy policy;
  bool is_lagging = false;  // The operator has yet to merge the latest spec.
};

// Whatever tells a node which config to hold, and drains it. No call but `flush` waits: each says how things stand,
// starts what is missing, and is made again when `changes` has grown. A refusal throws.
class ControlPlane {
 public:
  virtual ~ControlPlane() = default;

  // Unset while the node is not known.
  virtual std::optional<lifecycle::ClusterFacts> facts() const = 0;
  virtual std::uint64_t changes() = 0;

  // The value is unset when there is no config of that name.
  virtual Fetched<std::optional<std::string>> config(const std::string& name) = 0;
  virtual Fetched<ClusterPolicy> policy() = 0;
  // One short try, whose answer is given once.
  virtual std::optional<lifecycle::PoolFacts> pool() = 0;
  // The next call of each of those asks again.
  virtual void forget_answers() = 0;

  // True once the control plane shows it. Only one is under way at a time, and none is queued.
  virtual bool send(const Message& message) = 0;
  // The last message failed, and sending is being tried again.
  virtual bool is_refusing_writes() const = 0;
  virtual void note(Milestone progress, const std::string& text) = 0;
  virtual host::Events& events() = 0;
  // Before a reboot or an exit: waits up to `timeout` for whatever is still being sent.
  virtual void flush(loop::Duration timeout) = 0;

  virtual const std::string& node_name() const = 0;
};

}  // namespace mcd::engine
