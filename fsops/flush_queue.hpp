#pragma once

#include <string>
#include <utility>
#include <vector>

#include "fsops/fd.hpp"

namespace mcd::fsops {

// Flushes files and directories whose order does not matter. Each flush waits for the disk, which answers several
// requests in the time of one, so a long queue is flushed by a few threads. They end before `drain` returns. The
// tests' fault injector refuses them, to keep the calls in order.
class FlushQueue {
 public:
  // Takes an empty descriptor for nothing to flush. It may drain the queue, to bound the open descriptors.
  void add(Fd fd, const std::string& path);
  // Throws for the first that failed.
  void drain();

 private:
  std::vector<std::pair<Fd, std::string>> pending_;
};

}  // namespace mcd::fsops
