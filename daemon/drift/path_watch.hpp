#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "daemon/drift/debounce.hpp"
#include "daemon/drift/doorbell.hpp"
#include "daemon/drift/watched_paths.hpp"
#include "daemon/drift/writer_watch.hpp"
#include "daemon/runtime/loop.hpp"
#include "fsops/root.hpp"

namespace mcd::drift {

// Notices changes to a set of physical paths, through inotify on every directory above each. So a replacement by
// rename counts, and so does a parent that is moved, removed or made.
//
// Those directories hold other files too. While these keep changing, the events are read in batches, and only the
// doorbell wakes the daemon sooner.
class PathWatch {
 public:
  // With `on_writes` it also finds out who made each change, where fanotify can tell.
  explicit PathWatch(const fsops::Root& root, std::function<void(const WriterWatch::News&)> on_writes = {});

  // Replaces the set. Returns whether anything is watched that was not: a change there just before the call has been
  // missed.
  bool cover(WatchedPaths watched);
  const WatchedPaths& watched() const { return watched_; }
  const WriterWatch& writers() const { return writers_.value(); }

  // Since the last `forget`. A queue that overflowed counts as a change.
  bool changed() const { return changed_; }
  // Reads the events that are waiting.
  void catch_up() { read_events(false); }
  // Returns whether there was anything to forget.
  bool forget();

 private:
  struct Batch {
    std::size_t events = 0;
    bool has_change = false;
  };

  Batch read_events(bool is_prompt);
  Batch read_inotify();
  void listen();
  void read_and_pace(bool is_prompt);
  void fall_back(const std::string& cause);

  const fsops::Root& root_;
  std::function<void(const WriterWatch::News&)> on_writes_;
  WatchedPaths watched_;
  std::optional<WriterWatch> writers_;
  fsops::Fd inotify_;
  Doorbell doorbell_;
  NoisePacer pacer_;
  loop::Source inotify_source_;
  loop::Source fanotify_source_;
  std::optional<loop::Source> pause_;
  loop::Source fallback_;
  std::set<std::pair<int, std::string>> directories_;  // Two paths share a watch when a bind mount joins them.
  bool changed_ = false;
  bool warned_ = false;
};

}  // namespace mcd::drift
