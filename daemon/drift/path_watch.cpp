#include "daemon/drift/path_watch.hpp"

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "daemon/runtime/log.hpp"

namespace mcd::drift {
namespace {

constexpr std::uint32_t wanted_events =
    IN_ATTRIB | IN_MODIFY | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK | IN_ONLYDIR;

}  // namespace

PathWatch::PathWatch(const fsops::Root& root, std::function<void(const WriterWatch::News&)> on_writes)
    : root_(root), on_writes_(std::move(on_writes)), doorbell_(root, [this] {
        // The bell can ring just before the event that says what happened, so it is not enough to read now.
        pacer_.reset();
        if (pause_) listen();
      }) {
  if (on_writes_) writers_.emplace(root_, watched_);
  listen();
}

// Other programs can use up the kernel's inotify limits, and drift must still be found.
void PathWatch::fall_back(const std::string& cause) {
  if (!std::exchange(warned_, true)) {
    log::warn("cannot use inotify (" + cause + "), so drift may take a minute to be found");
  }
  fallback_ = loop::Source::after(std::chrono::minutes(1), [this] { changed_ = true; });
}

bool PathWatch::cover(WatchedPaths watched) {
  const bool has_new_names =
      !std::ranges::includes(watched_.paths, watched.paths) || !std::ranges::includes(watched_.units, watched.units);
  watched_ = std::move(watched);
  if (writers_) writers_->cover();
  doorbell_.expire();
  fallback_ = {};
  if (!inotify_) {
    inotify_ = fsops::Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (!inotify_) {
      fall_back(std::strerror(errno));
      return false;
    }
    listen();
  }

  std::set<std::pair<int, std::string>> directories;
  for (const auto& path : watched_.parents()) {
    const fsops::Fd directory = root_.open_physical_directory(path);
    if (!directory) continue;
    const auto by_descriptor = "/proc/self/fd/" + std::to_string(directory.get());
    const int id = ::inotify_add_watch(inotify_.get(), by_descriptor.c_str(), wanted_events);
    if (id < 0) {
      fall_back(path + ": " + std::strerror(errno));
    } else {
      directories.emplace(id, path);
    }
  }
  for (const auto& [id, path] : directories_) {
    const auto kept = directories.lower_bound({id, ""});
    if (kept == directories.end() || kept->first != id) ::inotify_rm_watch(inotify_.get(), id);
  }
  const bool has_new_directories = !std::ranges::includes(directories_, directories);
  directories_ = std::move(directories);
  return has_new_names || has_new_directories;
}

void PathWatch::listen() {
  pause_.reset();
  const auto follow = [this](int fd, loop::Source& source) {
    source = {};  // The loop takes each descriptor only once.
    if (fd >= 0) source = loop::Source::on_ready(fd, EPOLLIN, [this](std::uint32_t) { read_and_pace(true); });
  };
  if (writers_) follow(writers_->fd(), fanotify_source_);
  follow(inotify_.get(), inotify_source_);
}

void PathWatch::read_and_pace(bool is_prompt) {
  const auto batch = read_events(is_prompt);
  if (batch.has_change) pacer_.reset();
  const auto pause = pacer_.pause_after(batch.has_change ? 0 : batch.events, NoisePacer::Clock::now());
  if (!pause) {
    if (pause_) listen();
    return;
  }
  pause_ = loop::Source::after(*pause, [this] { read_and_pace(false); });
  fanotify_source_ = {};
  inotify_source_ = {};
  doorbell_.arm(watched_);
}

PathWatch::Batch PathWatch::read_events(bool is_prompt) {
  // The writer may be about to end, so it comes first.
  const auto news = writers_ ? writers_->read(is_prompt) : WriterWatch::News();
  if (writers_) on_writes_(news);
  const auto batch = read_inotify();
  changed_ = changed_ || batch.has_change || !news.writes.empty();
  return {std::max(batch.events, news.events), batch.has_change || !news.writes.empty()};
}

PathWatch::Batch PathWatch::read_inotify() {
  Batch batch;
  alignas(inotify_event) std::array<char, 16384> buffer;
  // Bounded, so that a storm of events cannot keep the loop from its other work.
  for (int reads = 0; inotify_ && reads < 256; ++reads) {
    const auto size = ::read(inotify_.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    for (ssize_t offset = 0; offset < size; ++batch.events) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + offset);
      offset += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
      if ((event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT)) != 0) batch.has_change = true;
      if (batch.has_change || event->len == 0) continue;
      const bool is_new = (event->mask & (IN_CREATE | IN_MOVED_TO)) != 0;
      for (auto each = directories_.lower_bound({event->wd, ""});
           each != directories_.end() && each->first == event->wd; ++each) {
        if (watched_.includes(root_, each->second, event->name, is_new)) batch.has_change = true;
      }
    }
  }
  return batch;
}

bool PathWatch::forget() {
  catch_up();
  return std::exchange(changed_, false);
}

}  // namespace mcd::drift
