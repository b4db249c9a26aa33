#include "daemon/runtime/loop.hpp"

#include <sys/wait.h>
#include <systemd/sd-event.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "daemon/runtime/job.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::loop {
namespace {

bool stop_signal_seen = false;
std::vector<int> stop_signals;

std::function<void()> background;

void check(int result, const char* operation) {
  if (result < 0) throw std::system_error(-result, std::generic_category(), operation);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// Background work may wait too. Those waits do no background work, so that none is entered twice.
void do_background_work() {
  struct Suspended {
    std::function<void()> work = std::exchange(background, {});
    ~Suspended() { background = std::move(work); }
  } const suspended;
  if (suspended.work) suspended.work();
}

}  // namespace

struct Source::State {
  sd_event_source* source = nullptr;
  std::function<void(std::uint32_t)> callback;

  ~State() { sd_event_source_disable_unref(source); }

  static int dispatch(void* self, std::uint32_t events) {
    try {
      const auto callback = static_cast<State*>(self)->callback;  // A copy, since it may destroy its source.
      callback(events);
    } catch (const std::exception& error) {
      log::error(error.what());
    }
    return 0;
  }
};

Duration jittered(Duration longest) {
  static std::minstd_rand generator{std::random_device{}()};
  return Duration(std::uniform_int_distribution(longest.count() / 2, longest.count())(generator));
}

sd_event* get() {
  static sd_event* const event = [] {
    sd_event* made = nullptr;
    check(sd_event_default(&made), "cannot create the event loop");
    return made;
  }();
  return event;
}

bool run_until(const std::function<bool()>& done, std::optional<Duration> timeout) {
  bool expired = false;
  Source timer;
  if (timeout) timer = Source::after(*timeout, [&] { expired = true; });
  while (!done()) {
    if (expired) return false;
    const int result = sd_event_run(get(), UINT64_MAX);
    if (result != -EINTR) check(result, "cannot run the event loop");
  }
  return true;
}

void defer_stop_signals() {
  if (!stop_signals.empty()) return;
  stop_signals = {SIGTERM, SIGINT};
  // A blocked signal is queued even when it is ignored, which would undo nohup.
  for (const int signal : {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPWR}) {
    if (!is_ignored(signal)) stop_signals.push_back(signal);
  }
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : stop_signals) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  const auto note = [](sd_event_source*, const signalfd_siginfo*, void*) {
    stop_signal_seen = true;
    return 0;
  };
  for (const int signal : stop_signals) {
    check(sd_event_add_signal(get(), nullptr, signal, note, nullptr), "cannot handle signals");
  }
}

bool stop_requested() {
  if (stop_signal_seen || stop_signals.empty()) return stop_signal_seen;
  // A signal that came during main-line work has not been through the loop yet.
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(stop_signals, [&](int signal) { return sigismember(&pending, signal) == 1; });
}

bool wait(const std::function<bool()>& done, std::optional<Duration> timeout) {
  bool expired = false;
  Source timer;
  if (timeout) timer = Source::after(*timeout, [&] { expired = true; });
  if (pause_job_until([&] { return done() || expired; })) return done();
  run_until([&] {
    if (done()) return true;
    if (stop_requested()) throw Stopped();
    do_background_work();
    return done() || expired;
  });
  return done();
}

void sleep(Duration duration) {
  wait([] { return false; }, duration);
}

Background::Background(std::function<void()> work) { background = std::move(work); }
Background::~Background() { background = {}; }

Source::Source() = default;
Source::Source(Source&&) noexcept = default;
Source& Source::operator=(Source&&) noexcept = default;
Source::~Source() = default;

Source Source::after(Duration delay, std::function<void()> callback) {
  Source made;
  made.state_ = std::make_unique<State>();
  made.state_->callback = [callback = std::move(callback)](std::uint32_t) { callback(); };
  // From the clock, since the loop's own "now" stands still during main-line work.
  const auto when = std::chrono::steady_clock::now().time_since_epoch() + delay;
  const auto fire = [](sd_event_source*, std::uint64_t, void* state) { return State::dispatch(state, 0); };
  check(sd_event_add_time(get(), &made.state_->source, CLOCK_MONOTONIC,
                          std::chrono::duration_cast<std::chrono::microseconds>(when).count(), 1, fire,
                          made.state_.get()),
        "cannot set a timer");
  return made;
}

Source Source::on_ready(int fd, std::uint32_t events, std::function<void(std::uint32_t)> callback) {
  Source made;
  made.state_ = std::make_unique<State>();
  made.state_->callback = std::move(callback);
  const auto fire = [](sd_event_source*, int, std::uint32_t ready, void* state) {
    return State::dispatch(state, ready);
  };
  check(sd_event_add_io(get(), &made.state_->source, fd, events, fire, made.state_.get()), "cannot watch a descriptor");
  return made;
}

Source Source::on_exit(int pid, std::function<void(std::uint32_t)> callback) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGCHLD);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  Source made;
  made.state_ = std::make_unique<State>();
  made.state_->callback = std::move(callback);
  const auto fire = [](sd_event_source*, const siginfo_t* end, void* state) {
    return State::dispatch(state, end->si_code == CLD_EXITED ? end->si_status : 128 + end->si_status);
  };
  check(sd_event_add_child(get(), &made.state_->source, pid, WEXITED, fire, made.state_.get()), "cannot watch a child");
  return made;
}

}  // namespace mcd::loop
