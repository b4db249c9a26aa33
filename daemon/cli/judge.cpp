#include "daemon/cli/errands.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/host/boot_units.hpp"
#include "systemd/manager.hpp"

namespace mcd::cli {
namespace {

using namespace std::literals;

// Files can be put back only where their mounts are, but the update may be what keeps one from coming.
void wait_for_early_boot(const host::Machine& machine) {
  const auto limit = plan::load_settings_or_defaults(machine.root()).health.boot_timeout;
  // Each question slows the boot, so it asks about one unit at a time, in the boot's order.
  systemd::Manager manager(machine.root());
  for (const std::string& unit : {"local-fs.target"s, "mcd-agent-recover.service"s, host::boot_recovery_unit}) {
    while (manager.has_job(unit) && manager.uptime() < limit) loop::sleep(200ms);
  }
}

struct VerdictReport {
  lifecycle::State before;
  lifecycle::State after;

  std::optional<std::string> failure() const {
    if (!before.trial) return std::nullopt;
    if (after.rejected) return after.rejected->reason;
    const auto* failed = after.trial ? std::get_if<lifecycle::Trial::Failed>(&after.trial->stage) : nullptr;
    return failed != nullptr ? std::optional(failed->reason) : std::nullopt;
  }
};

void print_text(const VerdictReport& report) {
  const auto& [before, after] = report;
  if (const auto failure = report.failure()) return print_line(*failure, Colour::red);
  print_line(!before.trial ? "no update is on trial"
             : after.trial ? "the trial of " + after.trial->target.config + " begins with the reboot"
                           : before.trial->target.config + " has passed its trial");
}

nlohmann::json json_of(const VerdictReport& report) {
  const auto failure = report.failure();
  const char* verdict = failure ? "failed" : report.before.trial && !report.after.trial ? "passed" : "none";
  return {{"verdict", verdict}, {"reason", text_json(failure.value_or(""))}};
}

}  // namespace

ExitCode run_judge(const Common& common, const JudgeOptions& options) {
  const auto actor = options.accept ? store::local_command("judge --accept") : store::Actor{store::Actor::Role::judge};
  const host::Machine machine(common.root, common.sysroot, actor);
  if (!machine.is_running())
    throw std::runtime_error(common.root + " is an offline tree, which has no health to judge");
  const auto read_state = [&] {
    const auto lock = machine.lock_shared(std::nullopt);
    return machine.disk().load();
  };
  loop::defer_stop_signals();
  if (!options.accept) wait_for_early_boot(machine);
  VerdictReport report{read_state()};
  if (options.accept) engine::Updater(machine.parts(), common.patience()).accept("`mcd-agent judge --accept`");
  run_errand(machine, lifecycle::Errand::judge(), std::nullopt, [&](const auto&) {
    report.after = read_state();
    print(common, report);
  });
  return report.failure() ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
