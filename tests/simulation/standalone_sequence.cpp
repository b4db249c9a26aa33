// A machine with no cluster, which only local commands, the boot's recovery and the host's judge look after.
#include "tests/simulation/world.hpp"

namespace simulation {
namespace {

using lifecycle::Errand;
using lifecycle::Permission;
using lifecycle::Phase;

class Standalone final : public World {
 public:
  using World::World;

 private:
  // What the command that is running was given, and found.
  struct Apply {
    const Spec* spec;
    bool must_refuse;
    int commits;
  };

  void begin() override {
    files_.ledger.is_from_cluster = false;
    run_command();
  }

  void apply(const Spec& spec, Permission permission) {
    const auto& rejected = files_.rejected;
    const bool has_failed = rejected && rejected->cause == lifecycle::Rejection::Cause::health &&
                            rejected->target.config == spec.name && files_.config != &spec;
    const bool must_refuse =
        has_failed && permission.rejected != Permission::Rejected::retry && node_.phase() == Phase::idle;
    apply_ = {&spec, must_refuse, disk_.commits};
    start_command(Errand::apply(permission), &spec, local_apply());
  }

  void run_command() {
    if (command_ || node_.is_going_down) return;
    apply_.reset();
    Permission permission{dice_.one_in(2), static_cast<Permission::Rejected>(dice_.below(3))};
    const int choice = dice_.below(12);
    if (choice == 0) return start_command(Errand::recover(permission, lifecycle::Leave::nothing));
    if (choice == 1) return start_command(Errand::change({}), nullptr, plan::intent::Repair());
    if (choice == 2) {
      is_unjudged_ = true;
      const auto reboots = permission.may_reboot ? plan::Reboot::always : plan::Reboot::if_needed;
      return start_command(Errand::change(permission), &good_config(), plan::intent::Add{reboots});
    }
    // A timer repeats its command.
    if (last_ == nullptr || choice > 5) last_ = &any_config();
    if (!dice_.one_in(4)) permission.when = Permission::When::in_a_window;
    apply(*last_, permission);
  }

  void command_ended(bool has_failed) override {
    if (!apply_) return;
    if (apply_->must_refuse && (!has_failed || disk_.commits != apply_->commits)) {
      throw Violation{"a config that had failed was applied again unasked"};
    }
  }

  // The host's judge may have gone back from an update whose trial the command did not begin.
  void reported(const engine::CommandResult& result) override {
    if (!apply_ || files_.config == apply_->spec || result.outcome.waits) return;
    if (!files_.rejected || has_action(result.outcome.done, rendering::Action::Type::restart)) {
      throw Violation{"apply succeeds, and the node has another config"};
    }
  }

  void disturb() override {
    const int choice = dice_.below(26);
    if (choice == 24) return toggle_window();
    if (choice == 25) return reboot(true, true);
    if (choice < 10) return run_command();
    if (choice < 19) return disturb_node();
    if (choice == 19) return edit(true);
    if (choice < 22) return reboot(choice == 20);
    if (choice == 22) return interrupt_command();
    is_unjudged_ = true;
    node_.upstream_runs = !node_.upstream_runs;
    note("upstream's daemon runs", node_.upstream_runs ? "yes" : "no");
  }

  void interrupt_command() {
    note("Ctrl-C");
    apply_.reset();
    if (command_ && !command_->engine.leaves_trial()) command_.reset();
    if (command_) command_->rest.reset();
  }

  bool take_turn(bool is_hostile) override {
    check_rejection();
    // It could not go back and has said so, which a later `apply` of that config acknowledges.
    is_unjudged_ = is_unjudged_ || (files_.rejected && files_.rejected->target.config == files_.config->name);
    if (node_.is_going_down && (!command_ || dice_.one_in(2))) {
      reboot(true);
      return true;
    }
    if (dice_.one_in(3) ? step_host_judge() || step_command() : step_command() || step_host_judge()) return true;
    return pass_time(std::nullopt, is_hostile);
  }

  void settle() {
    const int boots = node_.boots;
    for (verdict_.steps = 0; take_turn(false);) {
      if (verdict_.steps > most_steps) throw Violation{"it never ends"};
      if (node_.boots > boots + most_reboots) throw Violation{"it reboots for ever"};
    }
    verdict_.reboots = std::max(verdict_.reboots, node_.boots - boots);
  }

  // `recover --reboot` is all that any message asks for. An OS that a boot has lost takes it once more each time.
  void finish() {
    settle();
    for (int tries = 0; node_.phase() != Phase::idle; ++tries) {
      if (tries == 4) throw Violation{"recovery does not end"};
      apply_.reset();
      const bool is_on_trial = node_.phase() == Phase::on_trial;
      start_command(is_on_trial ? Errand::judge() : Errand::recover({true}, lifecycle::Leave::nothing));
      settle();
    }
  }

  void expect_recovery() override {
    finish();
    const Spec& held = *files_.config;
    const bool is_reported = files_.rejected || (files_.result && !files_.result->reason.empty());
    if (!node_.runs_service() && !is_reported && !is_unjudged_)
      throw Violation{"an update broke the service, and stays"};
    if (!node_.os.runs(held.os) && !is_reported && !is_unjudged_) throw Violation{"it is at rest on another OS"};

    const Spec& goal = good_config();
    note("goal", goal.name);
    apply(goal, {true, Permission::Rejected::retry});
    finish();
    if (files_.config != &goal || files_.contents != goal.contents || !node_.os.runs(goal.os)) {
      throw Violation{"a good config was not applied"};
    }
    for (const Path path : {restarts, drains, reboots}) {
      const int read = node_.in_effect.at(path);
      if (read != goal.contents.at(path) && read != edited && !is_unjudged_) throw Violation{"an action was lost"};
    }
    if (node_.has_stale_kernel && !is_unjudged_) throw Violation{"a soft reboot was taken for a full one"};
    if (!node_.os.is_booted_the_default()) throw Violation{"the next boot would have another OS"};
    if (node_.hooked_by) throw Violation{"the after-update hooks never ran"};
  }

  const Spec* last_ = nullptr;
  std::optional<Apply> apply_;
  bool is_unjudged_ = false;  // Something has changed the node that begins no trial, or has ended one.
};

}  // namespace

Verdict run_standalone(std::uint64_t seed, bool traces) { return Standalone(seed, traces).run(); }

}  // namespace simulation
