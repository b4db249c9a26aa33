#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/drift/process_identity.hpp"
#include "daemon/drift/watched_paths.hpp"

namespace mcd::drift {

// What another process did to one entry of a directory.
struct Write {
  std::string path;
  bool is_added = false;
  bool is_removed = false;
  bool is_moved = false;  // If it is a directory, all beneath it has come or gone too.
  bool changes_content = false;
  bool changes_metadata = false;
  std::optional<Identity> identity;
  plan::LastWrite::Unknown unknown = plan::LastWrite::Unknown::exited;  // Why there is no identity.
};

// Finds out which process changes a watched path, through fanotify. It only listens, so it never holds a writer up.
// fanotify is not available everywhere, so inotify finds the drift itself.
class WriterWatch {
 public:
  struct News {
    std::vector<Write> writes;
    std::size_t events = 0;  // Including those of other paths.
    bool has_overflowed = false;
  };

  // Both must outlive it.
  WriterWatch(const fsops::Root& root, const WatchedPaths& watched);

  // Negative where fanotify is unavailable.
  int fd() const { return group_.get(); }
  // Starts to watch the directories of `watched`, and stops watching others.
  void cover();
  bool sees(const std::string& physical) const;
  // `is_prompt` says that the events have only just happened.
  News read(bool is_prompt);

 private:
  struct Event;
  struct Recent {
    Identity identity;
    std::chrono::steady_clock::time_point time;
  };

  static Event parse(std::string_view bytes);
  void take(const Event& event, bool is_prompt, News& news);
  std::optional<Identity> identity_of(const Event& event);

  const fsops::Root& root_;
  const WatchedPaths& watched_;
  fsops::Fd group_;
  std::multimap<std::string, std::string> directories_;  // The paths of each file handle.
  std::set<std::string> blind_;                          // Directories that could not be marked.
  std::optional<Recent> recent_;
};

}  // namespace mcd::drift
