#include "daemon/health/probe.hpp"

#include "daemon/health/programs.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/process.hpp"
#include "fsops/error.hpp"
#include "systemd/manager.hpp"

namespace mcd::health {
namespace {

class RealProbe final : public Probe {
 public:
  RealProbe(const host::Machine& machine, Outside outside)
      : machine_(machine), root_(machine.root()), outside_(std::move(outside)) {}

  std::shared_ptr<void> take_turn() override {
    auto lock = std::make_shared<fsops::Lock>(root_, paths::programs_lock, fsops::Lock::Mode::exclusive);
    try {
      return lock->try_acquire() ? lock : nullptr;
    } catch (const fsops::Error& error) {
      // The update may have filled the disk, and then the other judge cannot make the lock's file either.
      if (error.code() != ENOSPC) throw;
      return lock;
    }
  }

  plan::HealthPolicy policy() override {
    auto settings = plan::load_settings_or_defaults(root_);
    if (std::exchange(warnings_, settings.warnings) != settings.warnings) log::warn_each(warnings_);
    return std::move(settings.health);
  }

  systemd::SystemState system_state() override { return systemd::Manager(root_).system_state(); }

  NodeReport node(const std::string& name) override {
    return outside_.ask_for_node(name, boot_id_of(machine_.services().runtime()));
  }

  SickPeers sick_peers(const std::string& name) override {
    return outside_.ask_for_peers ? outside_.ask_for_peers(name) : std::nullopt;
  }

  std::optional<ProgramFailure> run_checks(Duration limit) override {
    for (const auto& path : programs_in(root_, paths::health_checks)) {
      if (auto failure = run_program(root_, {.name = path, .path = path, .limit = limit}, outside_.scrub))
        return failure;
    }
    return std::nullopt;
  }

  // A unit's state is the same after an unclean stop as after a crash, but systemd logs each job that had an effect.
  std::set<std::string> stopped_among(const std::set<std::string>& units) override {
    journalctl({"--sync"});
    auto stopped = units;
    std::erase_if(stopped, [&](const std::string& unit) {
      return journalctl({"--boot", "--lines=1", "--output-fields=JOB_TYPE", "_PID=1", "UNIT=" + unit, "JOB_TYPE=start",
                         "JOB_TYPE=stop"}) != "stop\n";
    });
    return stopped;
  }

  std::string journal_of(const std::string& unit) override {
    return last_lines("its journal", journalctl({"--boot", "--unit=" + unit, "--lines=200"}), outside_.scrub);
  }

 private:
  // Empty when the journal cannot be read.
  std::string journalctl(std::vector<std::string> argv) {
    argv.insert(argv.begin(), {"journalctl", "--output=cat", "--quiet", "--no-pager"});
    std::string output;
    log::warn_on_failure("read the journal", [&] {
      output = runtime::run(root_, {.argv = argv, .timeout = std::chrono::seconds(30)}).output;
    });
    return output;
  }

  const host::Machine& machine_;
  const fsops::Root& root_;
  Outside outside_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Probe> make_probe(const host::Machine& machine, Outside outside) {
  return std::make_unique<RealProbe>(machine, std::move(outside));
}

}  // namespace mcd::health
