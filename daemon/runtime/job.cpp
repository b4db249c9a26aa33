#include "daemon/runtime/job.hpp"

#include <cxxabi.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "daemon/runtime/loop.hpp"

namespace mcd::loop {
namespace {

// A job has a stack of its own, on the one thread.
class Fiber final : public Job {
 public:
  static inline Fiber* running = nullptr;

  explicit Fiber(std::function<void()> work) : work_(std::move(work)) {
    stack_ = ::mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot start a job");
    ::mprotect(stack_, guard_size, PROT_NONE);
    ::getcontext(&own_);
    own_.uc_stack = {.ss_sp = stack_, .ss_size = stack_size};
    own_.uc_link = &owners_;
    ::makecontext(&own_, run, 0);
  }

  ~Fiber() override {
    is_cancelled_ = true;
    if (waits_for_ != nullptr) resume();
    ::munmap(stack_, stack_size);
  }

  bool has_news() const override { return waits_for_ != nullptr ? (*waits_for_)() : static_cast<bool>(work_); }
  void poll() override { has_news() ? resume() : void(); }

  void pause_until(const std::function<bool()>& done) {
    if (!is_cancelled_ && !done()) {
      waits_for_ = &done;
      ::swapcontext(&own_, &owners_);
      waits_for_ = nullptr;
    }
    if (is_cancelled_) throw Stopped();
  }

 private:
  static constexpr std::size_t stack_size = std::size_t{8} << 20;
  static constexpr std::size_t guard_size = std::size_t{64} << 10;

  static void run() {
    try {
      std::exchange(running->work_, {})();
    } catch (const Stopped&) {
      return;
    }
  }

  // The C++ ABI keeps the exceptions that are being handled by thread, and a job may pause inside a handler.
  void resume() {
    auto& handled = *reinterpret_cast<Handled*>(abi::__cxa_get_globals());
    std::swap(handled, handled_);
    running = this;
    ::swapcontext(&owners_, &own_);
    running = nullptr;
    std::swap(handled, handled_);
  }

  struct Handled {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };
  std::function<void()> work_;  // Until it has begun.
  void* stack_;
  ucontext_t own_{};
  ucontext_t owners_{};
  Handled handled_;
  const std::function<bool()>* waits_for_ = nullptr;
  bool is_cancelled_ = false;
};

}  // namespace

std::unique_ptr<Job> start_job(std::function<void()> work) { return std::make_unique<Fiber>(std::move(work)); }

bool pause_job_until(const std::function<bool()>& done) {
  auto* job = Fiber::running;
  if (job != nullptr) job->pause_until(done);
  return job != nullptr;
}

}  // namespace mcd::loop
