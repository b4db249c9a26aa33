#pragma once

#include <optional>
#include <string>

#include "daemon/health/probe.hpp"
#include "daemon/lifecycle/facts.hpp"

// The programs of hooks.d. docs/health.md says when each runs and what it gets.
namespace mcd::health {

using lifecycle::Hook;

// The pause before a hook that has said "not yet" for this long is asked again.
Duration pause_after(Duration waited);

class Hooks {
 public:
  virtual ~Hooks() = default;

  virtual plan::HookPolicy policy() const = 0;
  virtual bool has_programs(Hook hook) const = 0;
  // Runs the before-drain or before-reboot programs until one says "not yet". A program that the plan changes runs in
  // its new version, and one that the plan removes does not run.
  virtual std::optional<ProgramFailure> ask(Hook hook, const plan::Plan& plan) = 0;

  // Whatever a hook began for this update must be ended, however the update does. So from here on after-update is
  // due, also after a reboot or a crash. Writes nothing when that hook has no programs.
  virtual void remember(const plan::Plan& plan) = 0;
  // Who is to run them, if they are due.
  virtual std::optional<plan::Initiator> after_update_due() const = 0;
  // Runs every program, and returns the failures. The node must be at rest.
  virtual std::vector<std::string> run_after_update() = 0;
};

// The root must outlive it.
std::unique_ptr<Hooks> make_hooks(const fsops::Root& root, Scrub scrub);

}  // namespace mcd::health
