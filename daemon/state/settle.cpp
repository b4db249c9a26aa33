#include "daemon/state/settle.hpp"

#include "daemon/host/log.hpp"
#include "daemon/host/loop.hpp"
#include "daemon/host/process.hpp"
#include "daemon/state/edits.hpp"
#include "daemon/state/paths.hpp"
#include "daemon/state/planning.hpp"
#include "daemon/state/update.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "systemd/manager.hpp"

namespace mcd::state {
namespace {

using rendering::Action;
using Phase = fsops::Transaction::Phase;

// The second is for a power cut between staging and shutdown, which loses the deployment and leaves no error.
constexpr int max_os_attempts = 2;

constexpr std::string_view root_cause = "possible root cause: ";
constexpr std::string_view files_are_back = "; the files are back at ";

bool is_for_a_service(const Action& action) {
  return action.type != Action::Type::drain && action.type != Action::Type::reboot;
}

void run_action(const fsops::Root& root, const Action& action) {
  log::info("running: " + describe(action));
  systemd::Manager manager(root);
  if (action.type == Action::Type::daemon_reload) return manager.daemon_reload();
  if (action.type == Action::Type::reload) return manager.reload(action.service);
  try {
    manager.restart(action.service);
  } catch (const std::runtime_error& error) {
    // Older hosts have the program and not the unit.
    if (action.service != "coreos-update-ca-trust.service" || !host::find_program(root, "update-ca-trust")) throw;
    log::warn(error.what() + std::string("; running update-ca-trust instead"));
    host::run_checked(root, {.argv = {"update-ca-trust"}});
  }
}

void warn_of_each(const std::vector<std::string>& notes) {
  for (const auto& note : notes) log::warn(note);
}

class Settler {
 public:
  explicit Settler(const Machine& machine)
      : machine_(machine), root_(machine.root()), transaction_(machine.transaction()) {}

  Settled run() {
    if (const auto setback = load_setback(root_)) take_back(*setback, std::nullopt);
    if (auto owed = load_owed(root_)) pay(*owed);
    clean_up();
    return std::move(settled_);
  }

 private:
  void pay(Owed& owed) {
    if (!owed.os_failure.empty()) give_up_os(owed);
    if (machine_.os() == nullptr) owed.os.reset();
    boot_id_ = machine_.boot_id();
    if (!boot_id_.empty() && boot_id_ != owed.boot_id && !resume_in_new_boot(owed)) {
      settled_.rebooted = has_action(owed.actions, Action::Type::reboot);
      return save(Owed());
    }
    if (owed.os && !owed.os_staged) stage_os(owed, *owed.os);
    if (!boot_id_.empty()) run_service_actions(owed);
    settled_.owed = owed.actions;
    save(owed);
  }

  // A boot has restarted every service, so only the OS can still be owed. Returns whether it is.
  bool resume_in_new_boot(Owed& owed) {
    if (!owed.os) return false;
    const auto mismatches = machine_.os()->mismatches(*owed.os);
    if (mismatches.empty()) return false;

    const auto error = owed.os_attempts > 0 ? machine_.os()->finalization_error() : std::nullopt;
    if (error || owed.os_attempts >= max_os_attempts) {
      owed.os_failure = "the node booted its old OS instead of that of " + owed.config + ": " +
                        mismatches.front().message + "; " +
                        (error ? std::string(root_cause) + *error
                               : "that happened " + std::to_string(owed.os_attempts) + " times, with no error logged");
      save(owed);
      give_up_os(owed);
    }
    log::warn("the node booted its old OS, and no finalization failed; staging " + owed.config + " again");
    owed.boot_id = boot_id_;
    owed.os_staged = false;
    return true;
  }

  void stage_os(Owed& owed, const os::Transition& transition) {
    auto& system = *machine_.os();
    try {
      settled_.staged_os = !system.mismatches(transition).empty();
      settled_.staged_os ? system.stage(transition) : system.drop_pending();
    } catch (const loop::Stopped&) {
      throw;
    } catch (const std::exception& error) {
      const auto reason = "failed to update OS to " + owed.config + ": " + error.what();
      if (transaction_.phase() == Phase::committed) fail(owed, reason, std::nullopt);
      owed.os_failure = reason;
      save(owed);
      give_up_os(owed);
    }
    owed.os_staged = true;
    ++owed.os_attempts;
    if (!settled_.staged_os || !system.is_booted()) owed.os.reset();
  }

  void run_service_actions(Owed& owed) {
    for (const auto& action : owed.actions) {
      if (!is_for_a_service(action)) continue;
      settled_.done.push_back(action);
      try {
        run_action(root_, action);
      } catch (const std::runtime_error& error) {
        fail(owed, "could not apply update: " + describe(action) + " failed: " + error.what(), action.type);
      }
    }
    std::erase_if(owed.actions, is_for_a_service);
    if (!has_action(owed.actions, Action::Type::reboot)) owed.actions.clear();
  }

  [[noreturn]] void fail(const Owed& owed, const std::string& reason, std::optional<Action::Type> action) {
    Setback setback{reason, owed};
    setback.owed.actions = settled_.done;
    fsops::write_file(root_, paths::setback, encode(setback), fsops::owned_by_us(0600));
    take_back(setback, action);
  }

  [[noreturn]] void take_back(const Setback& setback, std::optional<Action::Type> failed_action) {
    warn_of_each(transaction_.revert());
    auto reason = setback.reason + "; the update was rolled back";
    // The revert has brought back what was owed before. A deployment staged for that may have been replaced.
    if (setback.owed.os && machine_.os() != nullptr) {
      machine_.os()->drop_pending();
      if (auto earlier = load_owed(root_)) {
        earlier->os_staged = false;
        save(*earlier);
      }
    }
    for (const auto& action : setback.owed.actions) {
      try {
        if (machine_.boot_id() == setback.owed.boot_id) run_action(root_, action);
      } catch (const std::runtime_error& error) {
        reason += "; " + describe(action) + " fails on the old files too";
        log::error(error.what());
      }
    }
    record_result(machine_, {Result::Outcome::failed, setback.owed.config, setback.owed.image, reason});
    fsops::remove_tree(root_, paths::setback);
    throw UpdateFailed(reason, failed_action);
  }

  // The old nodes went with the clean-up before the reboot, so the files go back by an update of their own.
  [[noreturn]] void give_up_os(const Owed& owed) {
    transaction_.finish();
    std::vector<std::string> warnings;
    const auto current = load_current_or_copy(root_, warnings);
    const auto previous = current ? previous_in_history(root_, *current) : std::nullopt;
    auto reason = owed.os_failure;
    if (previous && current->config->name == owed.config) {
      commit(machine_, plan_update(machine_, load_from_history(root_, *previous), {.skip_os = true}));
      reason += std::string(files_are_back) + previous->header.config;
      settle(machine_);
      record_result(machine_, {Result::Outcome::os_failed, owed.config, owed.image, reason});
    } else {
      record_result(machine_, {Result::Outcome::os_failed, owed.config, owed.image, reason});
      save(Owed());
    }
    throw UpdateFailed(reason, std::nullopt);
  }

  void save(const Owed& owed) {
    if (owed.actions.empty() && !owed.os) return fsops::remove_tree(root_, paths::owed);
    const auto text = encode(owed);
    if (root_.read(paths::owed) != text) fsops::write_file(root_, paths::owed, text, fsops::owned_by_us(0600));
  }

  // The update stands whether or not this works.
  void clean_up() {
    try {
      if (transaction_.phase() == Phase::committed) prune_edits(root_);
      transaction_.finish();
    } catch (const fsops::Error& error) {
      log::warn(error.what() + std::string("; the update is complete, and `mcd-agent recover` will clean up"));
    }
  }

  const Machine& machine_;
  const fsops::Root& root_;
  fsops::Transaction transaction_;
  std::string boot_id_;
  Settled settled_;
};

}  // namespace

Settled settle(const Machine& machine) { return Settler(machine).run(); }

Settled recover(const Machine& machine, OsWork os_work) {
  auto transaction = machine.transaction();
  const auto phase = transaction.phase();
  try {
    warn_of_each(transaction.recover());
  } catch (const fsops::Error& error) {
    const bool hopeless = error.code() == EBADMSG || error.code() == ENOENT;
    throw fsops::Error(
        "cannot recover the unfinished transaction: " + std::string(error.what()) +
            (hopeless ? "; nothing was changed. To go on without it, run `mcd-agent recover --abandon`, then "
                        "`mcd-agent apply`"
                      : "; mend that, then run `mcd-agent recover`"),
        error.code());
  }

  Settled settled;
  const auto owed = os_work == OsWork::leave ? load_owed(machine.root()) : std::nullopt;
  if (owed && owed->os) {
    settled.owed = owed->actions;
    return settled;
  }
  settled = settle(machine);
  // Here clean-up is the job itself, so its failure counts.
  transaction.recover();
  transaction.finish();
  if (phase == Phase::undo) settled.recovery = Settled::Recovery::rolled_back;
  if (phase == Phase::committed || phase == Phase::scratch) settled.recovery = Settled::Recovery::completed;
  return settled;
}

std::optional<Result> failed_os_update(const fsops::Root& root) {
  auto result = load_result(root);
  return result && result->outcome == Result::Outcome::os_failed ? result : std::nullopt;
}

std::string finalization_error_in(const std::string& reason) {
  const auto start = reason.find(root_cause);
  if (start == std::string::npos) return {};
  const auto error = reason.substr(start + root_cause.size());
  return error.substr(0, error.rfind(files_are_back));
}

void reboot(const Machine& machine, const std::string& why) {
  log::info("rebooting: " + why);
  systemd::Manager(machine.root()).reboot(why);
}

std::string describe(const Action& action) {
  return std::string(to_string(action.type)) + (action.service.empty() ? "" : " " + action.service);
}

}  // namespace mcd::state
