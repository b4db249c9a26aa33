#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>

#include "daemon/host/events.hpp"
#include "daemon/kube/backoff.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::openshift {

// Events about the Node, sent in order in the background. Recording one never waits or fails. A repeat raises the
// count of the first. In a long outage the oldest are dropped.
class Events final : public host::Events {
 public:
  explicit Events(Api& api, std::string source = "machineconfigdaemon", std::string_view space = operator_namespace)
      : api_(api), source_(std::move(source)), namespace_(space) {}
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;

  void normal(std::string_view reason, std::string_view message) override { record("Normal", reason, message); }
  void warning(std::string_view reason, std::string_view message) override { record("Warning", reason, message); }
  // Before a reboot or an exit. False when some are still unsent.
  bool flush(loop::Duration timeout);

 private:
  using Clock = std::chrono::steady_clock;
  struct Event {
    std::string name;
    std::string type;
    std::string reason;
    std::string message;
    std::int64_t first_seen = 0;
    std::int64_t last_seen = 0;
    int count = 1;
    int sent_count = 0;
    Clock::time_point due;
  };

  void record(std::string_view type, std::string_view reason, std::string_view message);
  void send_next();
  void send(const Event& event);
  void sent(const std::string& name, int count, bool was_patch, const kube::Reply& reply);

  Api& api_;
  std::string source_;
  std::string namespace_;
  std::list<Event> events_;  // Oldest first. Sent ones stay a while, to count their repeats.
  std::int64_t last_stamp_ = 0;
  bool busy_ = false;
  bool flushing_ = false;
  bool refused_ = false;
  kube::Backoff backoff_{"send events"};
  kube::Transfer transfer_;
  loop::Source timer_;
};

}  // namespace mcd::openshift
