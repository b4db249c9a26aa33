#pragma once

#include <functional>
#include <set>

#include "daemon/drift/watched_paths.hpp"
#include "daemon/runtime/loop.hpp"

namespace mcd::drift {

// Rings when a watched file is written, replaced or removed, or a directory above it is moved. It watches the inodes
// themselves, so other files cost it nothing, and it cannot hear of a path that is created.
class Doorbell {
 public:
  Doorbell(const fsops::Root& root, std::function<void()> ring) : root_(root), ring_(std::move(ring)) {}

  // Does nothing if it is armed already. A path that it fails to watch is only noticed later, so there is no error.
  void arm(const WatchedPaths& watched);
  // The paths or their inodes may have changed, so the next `arm` starts again.
  void expire() { is_armed_ = false; }

 private:
  const fsops::Root& root_;
  std::function<void()> ring_;
  fsops::Fd inotify_;
  loop::Source source_;
  std::set<int> watches_;
  bool is_armed_ = false;
};

}  // namespace mcd::drift
