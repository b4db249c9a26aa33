// The local commands that change the node.
#include "daemon/cli/commands.hpp"
#include "daemon/cli/converge.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/preview.hpp"
#include "daemon/cli/request.hpp"
#include "daemon/plan/coverage/scope.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/planning.hpp"
#include "daemon/update/records.hpp"

namespace mcd::cli {
namespace {

plan::Scope paths_to_repair(const update::Machine& machine, const plan::Target& current,
                            const std::vector<std::string>& operands) {
  if (operands.empty()) return {"/"};
  const auto& root = machine.root();
  return scope_of(root, plan::validate(root, machine.os(), current, plan::Check::paths), node_paths(root, operands));
}

// The pod is not running while the API is down, but it will be again.
bool is_in_a_cluster(const update::Machine& machine) {
  return machine.has_daemon() || machine.root().exists(paths::used_initial_annotations);
}

// An apply with nothing to change records no result, and `status` would go on reporting an update that was given up.
void forget_failure(const update::Machine& machine, const Options& options) {
  const auto has_failed = [&] {
    const auto last = machine.store().load_result();
    return last && last->outcome != update::Result::Outcome::applied;
  };
  if (!has_failed() || machine.has_daemon()) return;
  // To name the old config withdraws the one that failed its trial. Only to mend drift does not.
  const auto rejected = update::records::load_rejection(machine.root());
  if (options.config.empty() && rejected && rejected->cause == update::Rejection::Cause::health) return;
  try {
    update::Updater updater(machine.parts(), options.patience());
    if (has_failed()) updater.record_success(current_target(machine).name());
  } catch (const std::runtime_error& error) {
    log::warn(error.what());
  }
}

template <typename Read>
auto read_or_record_refusal(const update::Machine& machine, Read read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    record_refusal(machine, error.what());
    throw;
  }
}

}  // namespace

ExitCode run_apply(const Options& options) {
  const update::Machine machine(options.root, options.sysroot, update::local_command("apply"));
  Request request = read_or_record_refusal(machine, [&] { return Request(options); });
  if (request.names_a_config() && machine.has_daemon()) {
    log::warn(
        "the daemon manages this node, and will return it to the cluster's desiredConfig, or report Degraded if that "
        "takes a drain or a reboot");
  }
  converge(
      machine, options, [&] { return request.make_plan(machine, plan::TrialTerms()); }, &request);
  forget_failure(machine, options);
  return exit_ok;
}

ExitCode run_repair(const Options& options) {
  const update::Machine machine(options.root, options.sysroot, update::local_command("repair"));
  const auto read = [&] {
    return options.config.empty() ? nullptr : read_config(options.config, {.name = options.name});
  };
  const auto named = options.dry_run ? read() : read_or_record_refusal(machine, read);
  const auto make_plan = [&] {
    std::vector<std::string> warnings;
    // The plan repeats these warnings.
    auto recorded = update::load_current_or_copy(machine.root(), warnings);
    if (!named && !recorded) recorded = current_target(machine);
    if (named && recorded && !plan::same_content(recorded->config, named)) {
      throw std::runtime_error(options.config + " is not the node's current config, " + recorded->config->name +
                               "; use `mcd-agent apply` to change the config");
    }
    const auto current = named ? on_current_image(machine, named) : recorded.value();
    auto plan = update::plan_repair(machine, current, paths_to_repair(machine, current, options.operands),
                                    update::ImageChanges::spare);
    if (options.operands.empty()) refuse_to_overwrite_despite_typo(machine.root(), plan);
    return plan;
  };
  if (options.dry_run) return preview(machine, options, make_plan);
  converge(machine, options, make_plan);
  return exit_ok;
}

ExitCode run_rollback(const Options& options) {
  const update::Machine machine(options.root, options.sysroot, update::local_command("rollback"));
  const auto policy = read_policy(options);
  if (!options.force && is_in_a_cluster(machine)) {
    const std::string reason =
        "a cluster manages this node, and its daemon would undo a rollback by applying desiredConfig again; withdraw "
        "the MachineConfig in the cluster instead, or pass --force";
    record_refusal(machine, reason);
    throw std::runtime_error(reason);
  }
  converge(machine, options, [&] {
    const auto current = current_target(machine);
    const auto previous = update::previous_in_history(machine.root(), current);
    if (!previous) throw std::runtime_error("the history holds no config from before " + current.config->name);
    return update::plan_update(machine, update::load_from_history(machine.root(), *previous), {.policy = policy});
  });
  return exit_ok;
}

ExitCode run_recover(const Options& options) {
  const auto actor = options.skip_os ? update::Actor{update::Actor::Role::boot} : update::local_command("recover");
  recover_and_report(update::Machine(options.root, options.sysroot, actor), options);
  return exit_ok;
}

}  // namespace mcd::cli
