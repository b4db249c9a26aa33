#pragma once

#include "daemon/engine/engine.hpp"

namespace mcd::engine {

// Where a command's update comes from. `plan` is called under the lock, and again after each long wait.
struct ConfigSource {
  std::function<plan::Plan()> plan;
  std::string name;  // Of the config, if that is known with no plan.
};

// What an errand has come to, for the stage `report`.
struct CommandResult {
  std::shared_ptr<const plan::Plan> plan;  // Null with no stage `update`.
  Outcome outcome;
};

// The engine on an errand: for a local command, first boot, or the host's judge.
class Command final : public Engine {
 public:
  Command(Environment environment, lifecycle::Errand errand, host::LockTimeout patience, ConfigSource source,
          std::function<void(const CommandResult&)> report);

  bool has_ended() const { return progress_.stage >= errand_.stages.size(); }
  // Null when the errand has succeeded.
  const std::exception_ptr& failure() const { return failure_; }
  // For a signal to stop. Returns whether the errand goes on to its report, as it does if the host has the trial.
  bool leaves_trial();

 private:
  using Engine::take;
  Next take(const decision::Prepare&);
  Next take(const decision::Apply&);
  void reject_after(const UpdateFailed& failure);
  lifecycle::Other other() const;
  lifecycle::Stage stage() const { return errand_.stages.at(progress_.stage); }
  void end_stage();
  void end_errand();
  bool survives(const Decision& decision, const std::exception& error);

  Decision next_decision() override;
  Next take_own(const Decision& decision) override;
  void fail(const Decision& decision, const std::exception& error) override;
  bool keeps_lock_after(const Decision& decision) const override;
  host::LockTimeout patience() const override;
  void recovered(lifecycle::Leave leave, Outcome outcome) override;
  void downloaded() override { memory_.prepared.reset(); }
  void hook_objects(lifecycle::Hook, const health::ProgramFailure& failure,
                    std::optional<health::Duration> patience) override;
  void on_trial(const lifecycle::Trial& trial, const std::string& waiting_for) override;

  lifecycle::Errand errand_;
  host::LockTimeout patience_;
  ConfigSource source_;
  std::function<void(const CommandResult&)> report_;
  lifecycle::Progress progress_;
  Outcome outcome_;
  std::exception_ptr failure_;
  std::string said_;
};

// "rolled back an unfinished transaction"
std::string describe(Outcome::Recovery recovery);
// Tells the trail that a command has changed nothing, and why. An errand does so for its own refusals.
void record_refusal(const host::Parts& node, const std::string& reason, const plan::TargetName& wanted = {});

}  // namespace mcd::engine
