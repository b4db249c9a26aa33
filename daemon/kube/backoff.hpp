#pragma once

#include <string>
#include <utility>

#include "daemon/kube/error.hpp"
#include "daemon/runtime/loop.hpp"

namespace mcd::kube {

// Any time from none up to `spread`, each as likely as another.
loop::Duration spread_over(loop::Duration spread);

// The pace of one task's retries. Waits double up to 15 s and are random, so that nodes which lost a server together
// do not return together. Each cause is logged once, not on each retry.
class Backoff {
 public:
  // `task` completes "waiting to ...".
  explicit Backoff(std::string task) : task_(std::move(task)) {}

  // How long to wait before the next try.
  loop::Duration failed(const Error& error);
  // The same, for a failure that ends a success. Every node may have had it at the same instant, so this wait is spread
  // over `spread`. Later ones grow from there, and never shrink to the usual 15 s.
  loop::Duration interrupted(const Error& error, loop::Duration spread);
  void succeeded();
  // Empty unless the last try failed.
  const std::string& reason() const { return reason_; }

 private:
  std::string task_;
  std::string reason_;
  unsigned logged_kinds_ = 0;
  loop::Duration longest_{};
};

}  // namespace mcd::kube
