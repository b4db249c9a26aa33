#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/cri_messages.hpp"
#include "daemon/images/failure.hpp"

namespace mcd::images {

struct ImageSet {
  std::string name;
  std::string uid;
  long generation = 0;
  std::vector<std::string> images;
  std::vector<std::string> refusals;  // One for each entry that names no image, and so fails for good.
};

struct SetProgress {
  std::size_t ready = 0;  // Pinned, and seen on the node since the set took this form.
  std::size_t failed = 0;
  std::size_t total = 0;
  bool lacks_any = false;  // As opposed to not having been looked for yet.
  std::string error;       // Of the first that failed.

  bool is_pulled() const { return ready == total; }
  bool is_progressing() const { return ready + failed < total; }
  bool operator==(const SetProgress&) const = default;
};

// Decides what to pin, look for and pull, and when. It does no I/O and reads no clock.
//
// The pins come first, since the kubelet may collect any image that has none. Each image then goes its own way, so one
// that fails or hangs holds up no other: look for it, pull it, and look again.
class PullQueue {
 public:
  using Time = std::chrono::steady_clock::time_point;
  struct Step {
    enum class Kind { pin, look, pull };
    Kind kind;
    std::string image;
    std::chrono::minutes timeout{1};
  };

  // Even with the same sets, everything is looked at again, and what has failed is tried again at once.
  void want(const std::vector<ImageSet>& sets, bool is_control_plane, Time now);
  bool wants(const std::string& image) const { return images_.contains(image); }
  // Sorted.
  std::vector<std::string> images() const;

  // The step counts as under way until one of the calls below says how it ended.
  std::optional<Step> next(Time now);
  // When, after `now`, a step next falls due.
  std::optional<Time> next_time(Time now) const;

  void pinned();
  void pin_failed(const std::string& text, Time now);
  void looked(const std::string& image, Presence presence, Time now);
  // The pull has started, so an earlier error about the node itself no longer applies.
  void began(const std::string& image);
  void pulled(const std::string& image, Time now);
  // When space has run out, every missing image fails too, and the caller must end their pulls.
  void failed(const std::string& image, const Failure& failure, Time now);

  // A pull looks at the store and the node before it begins.
  bool is_pulling(const std::string& image) const;
  bool has_begun(const std::string& image) const;
  // The set must be one of those that are wanted.
  SetProgress progress_of(const ImageSet& set) const;

 private:
  struct Tries {
    std::optional<Time> due;  // Unset while a step is under way, and when none is needed.
    int failures = 0;
    std::string error;  // Empty while the failures may be a blip.
    bool was_the_node = false;

    void fail(const Failure& failure, Time now);
  };
  struct Image {
    enum class State { resting, looking, missing, pulling, receiving, pulled, confirming };
    State state = State::resting;
    Tries tries;
    int timeouts = 0;
    bool is_pinned = false;
    bool is_absent = false;
    bool was_unpinned = false;  // The runtime has it, and has said that it does not pin it.
    std::optional<Time> seen;
  };

  std::map<std::string, Image> images_;
  std::map<std::string, Time> wanted_since_;  // By a set's UID and generation.
  Tries pins_;
  bool are_pins_in_force_ = false;
  bool is_control_plane_ = false;
  Time next_pull_;
};

}  // namespace mcd::images
