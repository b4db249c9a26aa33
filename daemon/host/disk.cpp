#include "daemon/host/disk.hpp"

#include <fmt/core.h>

#include "daemon/host/account_lock.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/coverage/no_effect.hpp"
#include "daemon/plan/damaged_record.hpp"
#include "daemon/plan/image/image_secrets.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/store/current.hpp"
#include "daemon/store/privacy.hpp"
#include "daemon/store/records.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/space.hpp"
#include "fsops/staging.hpp"

namespace mcd::host {
namespace {

using namespace std::chrono_literals;
using namespace lifecycle;
namespace intent = plan::intent;
namespace records = store::records;

const std::string& path_of(Disk::Mark mark) {
  const std::array all{&paths::initial_annotations, &paths::force_file, &paths::hosted_config, &records::fallback};
  return *all.at(static_cast<std::size_t>(mark));
}

// The way back writes the old contents, the old config twice, and some records.
std::uint64_t bytes_to_go_back(const plan::Plan& plan) {
  constexpr std::uint64_t for_records = 1 << 20;
  constexpr std::uint64_t for_each_path = 16 << 10;
  std::uint64_t bytes = for_records + for_each_path * plan.changes.size();
  if (!plan.previous) return bytes;
  for (const auto& file : plan.previous->config->files) bytes += file.content.size();
  return bytes + 2 * plan.previous->config->json.size();
}

class RealDisk final : public Disk {
 public:
  explicit RealDisk(const Machine& machine) : machine_(machine), root_(machine.root()) {}

  std::shared_ptr<void> lock(fsops::Lock::Mode mode, LockTimeout timeout) const override {
    auto lock = std::make_shared<fsops::Lock>(root_, paths::lock, mode);
    // flock cannot wait on an event loop, and a second agent is rare, so this polls.
    constexpr auto pause = 20ms;
    for (auto waited = 0ms; !lock->try_acquire(); waited += pause) {
      if (timeout && waited >= *timeout) {
        throw std::runtime_error(
            fmt::format("another mcd-agent still holds the lock {} after {} s; try again, or raise --lock-timeout",
                        paths::lock, timeout->count()));
      }
      if (waited == 1s) log::info("waiting for another mcd-agent to release " + paths::lock);
      loop::sleep(pause);
    }
    if (mode == fsops::Lock::Mode::shared) return lock;
    store::close_records(root_);
    log::warn_on_failure("migrate the records", [&] { records::migrate(root_); });
    return lock;
  }

  std::optional<JournalPhase> journal() const override { return machine_.transaction().phase(); }

  State load() const override {
    return {journal(), records::load_pending(root_), records::load_revert(root_), records::load_rejection(root_),
            records::load_trial(root_)};
  }

  std::optional<Result> load_result() const override { return records::load_result(root_); }
  std::optional<plan::Target> load_fallback() const override { return records::load_fallback(root_); }
  std::optional<plan::Ledger> load_ledger() const override { return plan::load_ledger(root_); }
  bool has(Mark mark) const override { return root_.exists(path_of(mark)); }

  Current load_current(const plan::Config& known) const override {
    Current current;
    current.target = store::load_current_or_copy(root_, current.warnings, known);
    return current;
  }

  plan::Plan compare(plan::PlanRequest request, const plan::Config& current) const override {
    const auto& config = request.target.config;
    const auto settings = plan::load_settings(root_, config, request.previous ? request.previous->config : nullptr);
    request.ledger = load_ledger().value_or(plan::Ledger());
    request.drift_policy = settings.drift;
    request.is_os_image = machine_.os() == nullptr && plan::is_os_image(root_);
    const auto* apply = std::get_if<intent::Apply>(&request.intent);
    if (request.is_os_image && (apply == nullptr || apply->secrets == plan::ImageSecrets::refuse)) {
      plan::refuse_to_build_secrets_in(current.get(), *config);
    }
    auto plan = plan::plan_paths(root_, request);
    plan.warnings.insert(plan.warnings.end(), settings.warnings.begin(), settings.warnings.end());
    if (apply != nullptr) {
      plan.windows = settings.windows;
      plan.reboot = settings.reboot;
    }
    if (is<intent::Apply, intent::GoBack>(request.intent)) plan::warn_of_entries_without_effect(root_, plan);
    if (is<intent::Repair, intent::Adopt, intent::GoBack>(request.intent)) return plan;
    plan::add_field_gaps(root_, machine_.os(), plan);
    refuse_unmounted_var(plan);
    return plan;
  }

  std::vector<rendering::Change> changes_of(const plan::Plan& plan) const override {
    return changes_on_disk(root_, plan);
  }

  plan::Plan validate(const plan::Target& target, plan::Check check, const plan::Config& next) const override {
    return plan::validate(root_, machine_.os(), target, check, next);
  }

  std::vector<store::KeptEdit> check_feasible(const plan::Plan& plan) const override {
    const store::Steps steps(root_, plan);
    fsops::prepare_journal(root_, steps.batch(), root_.resolve(paths::own_directory));
    return steps.edits();
  }

  os::Managed managed() const override {
    os::Managed managed;
    for (const auto* record :
         {&paths::current_config, &store::current_config_path(root_), &paths::current_image, &paths::ledger}) {
      managed.paths.push_back(root_.resolve(*record));
    }
    const auto held = load_current(nullptr).target;
    if (!held) return managed;
    for (const auto& unit : held->config->units) {
      if (unit.enabled) managed.units[unit.name] = *unit.enabled;
    }
    for (const auto& [physical, entry] : plan::plan_paths(root_, {.target = *held, .previous = held}).desired) {
      managed.paths.push_back(physical);
      managed.paths.push_back(root_.resolve(paths::backup_of(entry.path)));
      managed.paths.push_back(root_.resolve(paths::stamp_of(entry.path)));
    }
    return managed;
  }

  std::vector<store::KeptEdit> commit(const plan::Plan& plan, const std::optional<CommitRecords>& written) override {
    const auto accounts = lock_accounts_for(plan, machine_);
    reserve_.draw();
    store::Steps steps(root_, plan);
    if (written) add_records(plan, *written, steps);
    try {
      log::warn_each(machine_.transaction().commit(steps.batch()));
    } catch (const fsops::Error& error) {
      const auto* advice = journal() ? "mend that, then run `mcd-agent recover`" : "the node is as it was";
      throw fsops::Error(fmt::format("{}; {}", error.what(), advice), error.code());
    }
    if (written && written->trial && is<Trial::Testing>(written->trial->stage)) {
      log::warn_on_failure("set space aside for a rollback", [&] { reserve_.fill(bytes_to_go_back(plan)); });
    }
    return steps.edits();
  }

  void recover_journal() override {
    try {
      const auto accounts = journal() == JournalPhase::undo ? lock_accounts_for_undo(machine_) : fsops::Fd();
      log::warn_each(machine_.transaction().recover());
    } catch (const fsops::Error& error) {
      const bool hopeless = error.code() == EBADMSG || error.code() == ENOENT;
      const auto* advice = hopeless ? "nothing was changed. To go on without it, run `mcd-agent recover --abandon`, "
                                      "then `mcd-agent apply`"
                                    : "mend that, then run `mcd-agent recover`";
      throw fsops::Error(fmt::format("cannot recover the unfinished transaction: {}; {}", error.what(), advice),
                         error.code());
    }
  }

  void revert_journal() override {
    const auto accounts = lock_accounts_for_undo(machine_);
    log::warn_each(machine_.transaction().revert());
  }

  void finish_journal() override {
    if (journal() == JournalPhase::committed) fsops::Aside(root_, paths::edits).prune();
    log::warn_each(machine_.transaction().finish());
    store::forget_replaced_pull_secrets(root_);
    if (!root_.inspect(records::trial)) reserve_.remove();
  }

  std::string abandon_journal() override { return machine_.transaction().abandon(); }

  void set_damage_aside() override {
    try {
      recover_journal();
    } catch (const fsops::Error& error) {
      if (error.code() != EBADMSG) throw;
      log::warn("set the journal aside as " + abandon_journal());
    }
    set_aside_if_damaged(paths::ledger, plan::load_ledger);
    set_aside_if_damaged(records::pending, records::load_pending);
    set_aside_if_damaged(records::revert, records::load_revert);
    set_aside_if_damaged(records::trial, records::load_trial);
  }

  void save_pending(const std::optional<PendingUpdate>& update) override { save(records::pending, update); }
  void save_revert(const std::optional<Revert>& revert) override { save(records::revert, revert); }
  void save_trial(const std::optional<Trial>& trial) override { save(records::trial, trial); }
  void save_rejection(const std::optional<Rejection>& rejection) override { save(records::rejected, rejection); }
  void save_result(const Result& result) override { save(records::result, std::optional(result)); }
  void force() override { fsops::write_file(root_, paths::force_file, "", fsops::owned_by_us(0644)); }

  void clear(Mark mark) override {
    const auto& path = path_of(mark);
    if (!root_.inspect(path)) return;
    mark == Mark::provisioning ? fsops::move(root_, path, paths::used_initial_annotations)
                               : fsops::remove_tree(root_, path);
  }

 private:
  void refuse_unmounted_var(const plan::Plan& plan) const {
    const auto in_var = plan.desired.lower_bound("/var/");
    if (machine_.os() == nullptr || in_var == plan.desired.end() || !in_var->first.starts_with("/var/")) return;
    if (const auto shared = machine_.os()->unmounted_var()) {
      throw std::runtime_error(
          fmt::format("{} would be in this deployment's own var, which no boot shows; mount {} on {}",
                      text::quoted(in_var->second.path), *shared, root_.outside_path("/var")));
    }
  }

  template <typename Load>
  void set_aside_if_damaged(const std::string& path, Load load_record) {
    try {
      load_record(root_);
    } catch (const plan::DamagedRecord& record) {
      if (record.cause() != plan::DamagedRecord::Cause::damage) throw;
      fsops::move(root_, path, path + ".damaged");
      log::warn(fmt::format("{}; set it aside as {}.damaged", record.problem(), path));
    }
  }

  void add_records(const plan::Plan& plan, const CommitRecords& written, store::Steps& steps) const {
    const auto drop = [&](const std::string& path) {
      if (root_.inspect(path)) steps.remove(path);
    };
    const auto put = [&](const std::string& path, const auto& record) {
      record ? steps.record(path, records::encode(*record)) : drop(path);
    };
    using Fallback = CommitRecords::Fallback;
    if (written.fallback == Fallback::none) drop(records::fallback);
    if (written.fallback == Fallback::previous_config) steps.record(records::fallback, store::encode(*plan.previous));
    put(records::pending, written.pending);
    put(records::rejected, written.rejected);
    put(records::trial, written.trial);
    steps.record(records::result, records::encode(written.result));
  }

  template <typename Record>
  void save(const std::string& path, const std::optional<Record>& record) {
    if (!record) return root_.inspect(path) ? fsops::remove_tree(root_, path) : void();
    const auto text = records::encode(*record);
    if (root_.read(path) == text) return;
    reserve_.draw();
    fsops::write_file(root_, path, text, fsops::owned_by_us(0600));
  }

  const Machine& machine_;
  const fsops::Root& root_;
  fsops::Reserve reserve_{root_, paths::reserve};  // Kept for as long as a trial is open.
};

}  // namespace

std::unique_ptr<Disk> make_disk(const Machine& machine) { return std::make_unique<RealDisk>(machine); }

}  // namespace mcd::host
