#include "daemon/cli/output.hpp"
#include "daemon/cli/update_report.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "systemd/manager.hpp"

namespace mcd::cli {
namespace {

struct RecoveryReport {
  const engine::Outcome& outcome;
};

void print_text(const RecoveryReport& report) {
  print_line(engine::describe(report.outcome.recovery));
  print_actions_of(report.outcome);
}

nlohmann::json json_of(const RecoveryReport& report) {
  constexpr std::array names{"nothing", "rolled-back", "completed"};
  nlohmann::json result{{"recovery", names.at(static_cast<std::size_t>(report.outcome.recovery))}};
  add_actions_of(report.outcome, result);
  return result;
}

}  // namespace

ExitCode run_recover(const Common& common, const RecoverOptions& options) {
  const auto actor = options.skip_os ? store::Actor{store::Actor::Role::boot} : store::local_command("recover");
  const host::Machine machine(common.root, common.sysroot, actor);
  // To take the lock would write to a root that has never been changed.
  if (!machine.root().inspect(paths::own_directory)) {
    print(common, RecoveryReport{{}});
    return exit_ok;
  }
  const bool was_unfinished = machine.transaction().phase().has_value();
  const auto report = [&](const engine::CommandResult& result) {
    // systemd has read the units as the interruption left them.
    if (options.skip_os && (was_unfinished || result.outcome.changed_files) && machine.is_running()) {
      log::warn_on_failure("have systemd read its units again", [&] {
        systemd::Manager manager(machine.root());
        manager.daemon_reload();
        manager.extend_boot();
      });
    }
    print(common, RecoveryReport{result.outcome});
  };
  const auto leave = options.skip_os ? lifecycle::Leave::os_and_services : lifecycle::Leave::nothing;
  if (options.abandon && was_unfinished) {
    engine::Updater updater(machine.parts(), common.patience());
    if (machine.transaction().phase()) {
      log::warn("set the journal aside as " + updater.abandon_journal() +
                "; the files may be a mix of two configs until the next apply");
    }
  }
  run_errand(machine, lifecycle::Errand::recover({options.reboot}, leave), common.patience(), report);
  return exit_ok;
}

}  // namespace mcd::cli
