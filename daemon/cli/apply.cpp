// `apply`, and `plan`, which is its preview.
#include "daemon/cli/errands.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::cli {

ExitCode run_plan(const Common& common, const local::Changes& changes) {
  const host::Machine machine(common.root, common.sysroot);
  local::Request request(common.root, common.config, common.name, changes);
  return preview(machine, common, {[&] { return request.make_plan(machine, std::nullopt); }, &request});
}

ExitCode run_apply(const Common& common, const ApplyOptions& options) {
  const host::Machine machine(common.root, common.sysroot, store::local_command("apply"));
  auto request = read_or_record_refusal(
      machine, [&] { return local::Request(common.root, common.config, common.name, options.changes); });
  const bool has_daemon = machine.has_daemon();
  if (request.names_a_config() && has_daemon) {
    log::warn(
        "the daemon manages this node, and will return it to the cluster's desiredConfig, or report Degraded if that "
        "takes a drain or a reboot");
  }
  lifecycle::Permission permission{options.reboot};
  if (request.named()) permission.rejected = lifecycle::Permission::Rejected::withdraw;
  if (options.retry && request.names_a_config()) permission.rejected = lifecycle::Permission::Rejected::retry;
  if (!options.now) permission.when = lifecycle::Permission::When::in_a_window;
  // A daemon keeps the last result itself.
  const auto outcome =
      run_update(machine, common, (has_daemon ? lifecycle::Errand::change : lifecycle::Errand::apply)(permission),
                 {[&] { return request.make_plan(machine, plan::TrialTerms()); }, &request});
  return outcome.waits ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
