#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "daemon/engine/timers.hpp"
#include "daemon/engine/updater.hpp"
#include "daemon/health/hooks.hpp"
#include "daemon/health/judge.hpp"
#include "daemon/runtime/job.hpp"

namespace mcd::engine {

namespace decision = lifecycle::decision;
using lifecycle::Decision;

// All that the engine knows of the world. The simulation has a model for each of these.
struct Environment {
  host::Parts node;
  std::shared_ptr<health::Probe> probe;
  std::shared_ptr<health::Hooks> hooks;
  std::function<Clock::time_point()> now;
  Clock::duration (*jitter)(Clock::duration longest);
  std::function<std::unique_ptr<loop::Job>(std::function<void()>)> start_job;
};

// The one loop of every update: it looks, has `decide` choose, and takes that step. The daemon and a command each add
// where the config comes from, whom to tell, and what a failure means.
class Engine {
 public:
  // Nothing more can be done until there is news, or until then.
  struct Rest {
    std::optional<Clock::time_point> until;
    bool is_long = false;  // Memory is worth giving back.
  };
  using Next = std::optional<Rest>;

  explicit Engine(Environment environment);
  virtual ~Engine() = default;

  // Takes one decision. Returns nothing when the next can follow at once. Only loop::Stopped is thrown.
  Next step();
  virtual bool has_news() { return job_ && job_->work->has_news(); }

 protected:
  virtual Decision next_decision() = 0;
  // For the decisions that are not taken here.
  virtual Next take_own(const Decision& decision) = 0;
  virtual void fail(const Decision& decision, const std::exception& error) = 0;
  virtual Rest resting(Rest rest) { return rest; }
  virtual bool keeps_lock_after(const Decision&) const { return false; }
  virtual host::LockTimeout patience() const { return std::nullopt; }
  // Under the same lock as the records.
  virtual void read_more(lifecycle::DiskFacts&) {}
  virtual std::shared_ptr<const plan::Plan> plan_for_hooks() const { return update_; }

  // The status sink.
  virtual void recovered(lifecycle::Leave leave, Outcome outcome) = 0;
  virtual void downloading() {}
  virtual void downloaded() = 0;
  // `patience` is set once the hook has objected for longer than that.
  virtual void hook_objects(lifecycle::Hook hook, const health::ProgramFailure& failure,
                            std::optional<health::Duration> patience) = 0;
  virtual void hook_has_waited() {}
  virtual void hook_failed(const std::string&) {}
  virtual void on_trial(const lifecycle::Trial& trial, const std::string& waiting_for) = 0;
  virtual void rebooting(const std::string&) {}

  Next take(const decision::Recover& recover);
  Next take(const decision::Download& download);
  Next take(const decision::RunHook& run);
  Next take(const decision::Judge& judge);
  Next take(const decision::Reexamine& reexamine);
  Next take(const decision::Reboot& reboot);
  void reboot(const std::string& why, const plan::RebootChoice& choice = {});

  // What is known of the disk is of one revision of it. `updater` begins another, and so does any other sign of change.
  bool is_stale() const { return seen_ != revision_; }
  void doubt() { ++revision_; }
  // Reads the disk again if it is stale.
  const lifecycle::DiskFacts& look();
  // Takes the exclusive lock, until the end of the step.
  Updater& updater(const std::string& cause = "");
  bool holds_lock() const { return updater_.has_value(); }
  bool has_job() const { return job_.has_value(); }
  void forget_hooks();
  // A command's update runs the after-update hooks too, which end what those of this one began.
  void forget_hooks_if_ended();

  const Environment environment_;
  const host::Parts& node_ = environment_.node;
  health::Hooks& hooks_ = *environment_.hooks;
  lifecycle::DiskFacts disk_;
  lifecycle::Memory memory_;
  std::shared_ptr<const plan::Plan> update_;  // The last that was prepared.

 private:
  // Starts the work unless it is under way. Returns whether it has ended, and throws what it threw.
  bool has_run(const Decision& decision, const std::function<void()>& work);
  Next ask_hook(const decision::RunHook& run);

  std::uint64_t revision_ = 1;
  std::uint64_t seen_ = 0;
  std::optional<Updater> updater_;
  health::Judge judge_;
  health::Look look_;
  Clock::time_point judge_again_;
  // Of the hook that says "not yet".
  struct HookWait {
    Clock::time_point since;
    Clock::time_point ask_again;
    health::ProgramFailure failure;
  };
  std::optional<HookWait> hook_wait_;
  bool have_hooks_begun_ = false;  // One has agreed, and after-update hooks are due for that.
  std::optional<health::ProgramFailure> hook_answer_;
  // A download, a hook or a look at the trial. It is last, so that it is cancelled while the rest still stands.
  struct Job {
    Decision began_for;
    Clock::time_point began;
    std::optional<std::exception_ptr> end;
    std::unique_ptr<loop::Job> work;
  };
  std::optional<Job> job_;
};

}  // namespace mcd::engine
