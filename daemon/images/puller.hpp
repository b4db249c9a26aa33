#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "daemon/host/machine.hpp"
#include "daemon/images/cri_client.hpp"
#include "daemon/images/pull_queue.hpp"

namespace mcd::images {

// Carries out a PullQueue's steps, and waits for none of them but the pins.
class Puller {
 public:
  // `objection` is asked before each pull, and is empty when it may start.
  Puller(const host::Machine& machine, std::function<std::string()> objection)
      : machine_(machine), objection_(std::move(objection)), runtime_(machine.root()) {}
  Puller(const Puller&) = delete;
  Puller& operator=(const Puller&) = delete;

  // Ends the pulls that none of them needs.
  void want(const std::vector<ImageSet>& sets, bool is_control_plane);
  // For the main line. Returns at once, and false, when nothing has happened since the last call.
  bool run();
  SetProgress progress_of(const ImageSet& set) const { return queue_.progress_of(set); }

 private:
  void write_pins();
  void call(const PullQueue::Step& step, const char* method, std::string request,
            std::function<void(const CriAnswer&)> answered);
  void look(const PullQueue::Step& step);
  void pull(const PullQueue::Step& step);
  void survey_store(const PullQueue::Step& step);
  std::string lack_of_room() const;
  void watch_space();
  void ended(const std::string& image);
  void failed(const std::string& image, Failure failure);

  const host::Machine& machine_;
  std::function<std::string()> objection_;
  CriClient runtime_;
  PullQueue queue_;
  std::map<std::string, kube::Transfer> calls_;  // By image.
  std::string store_;                            // Where the runtime keeps images, once it has said so.
  std::uint64_t collectable_ = 0;                // As of the last pull's start.
  std::string pin_error_;
  bool has_news_ = false;
  bool is_watching_space_ = false;
  loop::Source timer_;
  loop::Source space_timer_;
};

}  // namespace mcd::images
