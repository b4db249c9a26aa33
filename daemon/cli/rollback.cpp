#include "daemon/cli/errands.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/sources/local/input.hpp"

namespace mcd::cli {

ExitCode run_rollback(const Common& common, const RollbackOptions& options) {
  const host::Machine machine(common.root, common.sysroot, store::local_command("rollback"));
  const auto& root = machine.root();
  const plan::intent::Apply intent{.policy = local::read_policy(common.root, options.policy)};
  read_or_record_refusal(machine, [&] {
    // The pod is not running while the API is down, but it will be again.
    if (options.force || !(machine.has_daemon() || root.exists(paths::used_initial_annotations))) return;
    throw std::runtime_error(
        "a cluster manages this node, and its daemon would undo a rollback by applying desiredConfig again; withdraw "
        "the MachineConfig in the cluster instead, or pass --force");
  });
  const auto make_plan = [&] {
    const auto current = local::current_target(machine);
    const auto previous = store::previous_in_history(root, current);
    if (!previous) throw std::runtime_error("the history holds no config from before " + current.config->name);
    auto plan = engine::make_plan(machine.parts(), store::load_from_history(root, *previous), intent);
    plan.reboot.rule_out_all("the node goes back");
    return plan;
  };
  run_update(machine, common, lifecycle::Errand::change({options.reboot}), {make_plan});
  return exit_ok;
}

}  // namespace mcd::cli
