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

  std::string journal_of(const std::string& unit) override {
    try {
      const auto outcome = runtime::run(root_, {.argv = {"journalctl", "--boot", "--unit=" + unit, "--lines=200",
                                                         "--output=cat", "--quiet", "--no-pager"},
                                                .timeout = std::chrono::seconds(30)});
      return last_lines("its journal", outcome.output, outside_.scrub);
    } catch (const std::runtime_error& error) {
      log::warn(error.what());
      return "";
    }
  }

 private:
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
