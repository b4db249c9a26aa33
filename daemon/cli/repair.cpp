#include "daemon/cli/errands.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/plan/coverage/scope.hpp"
#include "daemon/sources/local/input.hpp"

namespace mcd::cli {

ExitCode run_repair(const Common& common, const RepairOptions& options) {
  const host::Machine machine(common.root, common.sysroot, store::local_command("repair"));
  const auto& root = machine.root();
  const auto read = [&] {
    return common.config.empty() ? nullptr : local::read_config(common.config, {.name = common.name});
  };
  const auto named = options.dry_run ? read() : read_or_record_refusal(machine, read);
  const auto make_plan = [&] {
    auto recorded = machine.disk().load_current().target;  // The plan repeats its warnings.
    if (!named && !recorded) recorded = local::current_target(machine);
    if (named && recorded && !plan::same_content(recorded->config, named)) {
      throw std::runtime_error(common.config + " is not the node's current config, " + recorded->config->name +
                               "; use `mcd-agent apply` to change the config");
    }
    const auto current = named ? local::on_current_image(machine, named) : recorded.value();
    plan::intent::Repair repair{.image_changes = plan::ImageChanges::spare};
    if (!options.paths.empty()) {
      const auto validation = machine.disk().validate(current, plan::Check::paths, nullptr);
      repair.paths = scope_of(root, validation, local::node_paths(root, options.paths));
    }
    auto plan = engine::make_plan(machine.parts(), current, repair);
    if (options.paths.empty()) local::refuse_to_overwrite_despite_typo(root, plan);
    return plan;
  };
  const Update update{.plan = make_plan, .is_of_whole_node = options.paths.empty()};
  if (options.dry_run) return preview(machine, common, update);
  run_update(machine, common, lifecycle::Errand::change({}), update);
  return exit_ok;
}

}  // namespace mcd::cli
