#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

struct sd_event;

// The process has one thread and one event loop, sd-event's default. Main-line code reads straight down and waits with
// run_until. Callbacks only note what happened or start more I/O: they never wait. An exception from one is logged.
namespace mcd::loop {

using Duration = std::chrono::milliseconds;

// A random time from half of `longest` up to it.
Duration jittered(Duration longest);

sd_event* get();

// Handles events until `done` is true. Returns false when the timeout comes first.
bool run_until(const std::function<bool()>& done, std::optional<Duration> timeout = {});

// From now on SIGTERM, SIGINT, SIGHUP and the other signals that people and supervisors send only set stop_requested,
// so that work ends at a safe point.
void defer_stop_signals();
bool stop_requested();

// Unwinds from a safe point when a stop was requested. It is no failure, so it is no std::exception, and no handler of
// failures sees it.
struct Stopped {};

// As run_until, at a safe point: it throws Stopped, and does the Background's work. Inside a Job it pauses that.
bool wait(const std::function<bool()>& done, std::optional<Duration> timeout = {});
void sleep(Duration duration);

// Work that is done after each event of a safe point, for as long as this object lasts.
struct Background {
  explicit Background(std::function<void()> work);
  ~Background();
};

// An event source that lasts as long as this object. Its own callback may destroy or replace it.
class Source {
 public:
  Source();
  Source(Source&&) noexcept;
  Source& operator=(Source&&) noexcept;
  ~Source();

  // Fires once.
  static Source after(Duration delay, std::function<void()> callback);
  // `events` is a mask of EPOLLIN and EPOLLOUT. The descriptor stays the caller's.
  static Source on_ready(int fd, std::uint32_t events, std::function<void(std::uint32_t)> callback);
  // Reaps the child, and passes its exit code or 128 plus its signal. It needs no pidfd, which Linux 4.18 lacks.
  static Source on_exit(int pid, std::function<void(std::uint32_t)> callback);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace mcd::loop
