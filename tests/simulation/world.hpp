#pragma once

#include "daemon/engine/command.hpp"
#include "tests/simulation/model_probe.hpp"
#include "tests/simulation/sequence.hpp"

namespace simulation {

using engine::Clock;

// An engine, scheduled as the agent schedules it. So a wake-up that it forgets to ask for leaves it stuck here too.
template <typename Kind>
struct Process {
  template <typename... Arguments>
  explicit Process(Arguments&&... arguments) : engine(std::forward<Arguments>(arguments)...) {}

  std::optional<Clock::time_point> wakes_at() const { return rest ? rest->until : std::nullopt; }
  bool is_due(Clock::time_point now) { return !rest || engine.has_news() || (rest->until && now >= *rest->until); }

  Kind engine;
  engine::Engine::Next rest;
};

// What every sequence has: the node, the clock, its boots, the host's judge, and one local command at a time.
class World {
 public:
  World(std::uint64_t seed, bool traces) : dice_(seed), traces_(traces) {}
  virtual ~World() = default;
  Verdict run();

 protected:
  virtual void begin() = 0;
  virtual void disturb() = 0;
  virtual void expect_recovery() = 0;
  // Some part that can move does. When none can, time passes. Returns false when nothing will ever happen again.
  virtual bool take_turn(bool is_hostile) = 0;
  virtual void going_down(bool /*is_clean*/) {}
  virtual void came_up() {}
  virtual void reported(const engine::CommandResult&) {}
  // The local command has come to its end. One that is killed does not.
  virtual void command_ended(bool /*has_failed*/) {}

  engine::Environment environment();
  void note(std::string_view what, std::string_view detail = "");
  const Spec& any_config() { return catalog().at(dice_.below(catalog().size())); }
  const Spec& good_config();

  // A crash, a failure, a check or a hook.
  void disturb_node();
  void edit(bool is_noticed);
  void note_death();
  void check_rejection();
  // `is_unasked` is a person's soft reboot.
  void reboot(bool was_clean, bool is_unasked = false);
  void toggle_window();
  void start_command(lifecycle::Errand errand, const Spec* spec = nullptr, const plan::Intent& intent = {});
  static plan::intent::Apply local_apply() { return {.policy = disruption_policy(), .trial = plan::TrialTerms()}; }
  // Each returns whether it did anything.
  bool step_command();
  bool step_host_judge();
  bool pass_time(std::optional<Clock::time_point> until, bool is_hostile);

  Dice dice_;
  Faults faults_;
  ModelNode node_{faults_};
  ModelDisk& disk_ = node_.disk;
  Files& files_ = disk_.files;
  ModelCluster cluster_;
  ModelProbe probe_{node_, cluster_};
  Clock::time_point now_ = Clock::time_point() + std::chrono::hours(1);
  std::optional<Process<engine::Command>> command_;
  bool has_cause_to_fail_ = false;  // A trial has met an outage, a failing check, or one power cut after another.
  bool has_had_unlucky_job_ = false;
  Verdict verdict_;

 private:
  void choose_settings();
  bool boot_os(bool was_clean, bool is_unasked);
  void stop_faults();

  bool traces_;
  std::optional<Process<engine::Command>> judge_;
};

}  // namespace simulation
