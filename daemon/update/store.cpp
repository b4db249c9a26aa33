#include "daemon/update/store.hpp"

#include <fmt/core.h>

#include "daemon/plan/damaged_record.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/update/account_lock.hpp"
#include "daemon/update/current.hpp"
#include "daemon/update/planning.hpp"
#include "daemon/update/privacy.hpp"
#include "daemon/update/records.hpp"
#include "daemon/update/steps.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"

namespace mcd::update {
namespace {

using namespace std::chrono_literals;

class DiskStore final : public UpdateStore {
 public:
  explicit DiskStore(const Machine& machine) : machine_(machine), root_(machine.root()) {}

  std::optional<fsops::Lock> lock(fsops::Lock::Mode mode, LockTimeout timeout) const override {
    fsops::Lock lock(root_, paths::lock, mode);
    // flock cannot wait on an event loop, and a second agent is rare, so this polls.
    constexpr auto pause = 20ms;
    for (auto waited = 0ms; !lock.try_acquire(); waited += pause) {
      if (timeout && waited >= *timeout) {
        throw std::runtime_error(
            fmt::format("another mcd-agent still holds the lock {} after {} s; try again, or raise --lock-timeout",
                        paths::lock, timeout->count()));
      }
      if (waited == 1s) log::info("waiting for another mcd-agent to release " + paths::lock);
      loop::sleep(pause);
    }
    if (mode == fsops::Lock::Mode::exclusive) close_records(root_);
    return lock;
  }

  std::optional<JournalPhase> journal() const override { return machine_.transaction().phase(); }

  UpdateState load() const override {
    return {journal(), records::load_pending(root_), records::load_revert(root_), records::load_rejection(root_),
            records::load_trial(root_)};
  }

  std::optional<Result> load_result() const override { return records::load_result(root_); }

  // Upstream's daemon rewrites currentconfig, and knows nothing of the ledger.
  bool upstream_has_moved_on() const override {
    const auto held = current();
    const auto ledger = plan::load_ledger(root_);
    return held && ledger && held->config->name != ledger->config;
  }

  bool holds_other_than(const plan::TargetName& target) const override {
    const auto held = current();
    return held && held->name() != target;
  }

  os::Managed managed() const override {
    os::Managed managed;
    for (const auto* record :
         {&paths::current_config, &current_config_path(root_), &paths::current_image, &paths::ledger}) {
      managed.paths.push_back(root_.resolve(*record));
    }
    const auto held = current();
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

  // A way back that can never be taken must not keep every later config out.
  std::optional<plan::Plan> plan_way_back(bool in_cluster) const override {
    try {
      const auto fallback = records::load_fallback(root_);
      if (fallback)
        return plan_update(machine_, *fallback, {.in_cluster = in_cluster, .skip_os = true, .goes_back = true});
    } catch (const fsops::Error&) {
      throw;
    } catch (const std::runtime_error& error) {
      log::error(fmt::format("cannot put the files back: {}", error.what()));
    }
    return std::nullopt;
  }

  std::optional<plan::Plan> plan_lost_files() const override {
    const auto held = current();
    if (!held) return std::nullopt;
    auto plan = plan_repair(machine_, *held, {"/"});
    return plan.is_empty() ? std::nullopt : std::optional(std::move(plan));
  }

  std::vector<KeptEdit> commit(const plan::Plan& plan, const std::optional<CommitRecords>& written) override {
    const auto accounts = lock_accounts_for(plan, machine_);
    Steps steps(root_, plan);
    if (written) add_records(plan, *written, steps);
    try {
      log::warn_each(machine_.transaction().commit(steps.batch()));
    } catch (const fsops::Error& error) {
      const auto* advice = journal() ? "mend that, then run `mcd-agent recover`" : "the node is as it was";
      throw fsops::Error(fmt::format("{}; {}", error.what(), advice), error.code());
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
    forget_replaced_pull_secrets(machine_);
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

  void save_pending(const std::optional<PendingUpdate>& update) override {
    if ((!update || !update->os) && !root_.inspect(records::trial)) remove(records::fallback);
    save(records::pending, update);
  }

  void save_revert(const std::optional<Revert>& revert) override { save(records::revert, revert); }

  // The fallback goes with the next save_pending, which ends every life cycle.
  void save_trial(const std::optional<Trial>& trial) override { save(records::trial, trial); }

  // A last result of `os_failed` counts as a rejection too, so it is changed before the rejection is removed.
  void save_rejection(const std::optional<Rejection>& rejection) override {
    if (auto last = load_result(); !rejection && last && last->outcome == Result::Outcome::os_failed) {
      last->outcome = Result::Outcome::failed;
      write(records::result, records::encode(*last));
    }
    save(records::rejected, rejection);
  }

  // A rejection that the first release left in this file moves to its own before it is overwritten.
  void save_result(const Result& result) override {
    if (const auto rejection = records::load_rejection(root_)) save(records::rejected, rejection);
    write(records::result, records::encode(result));
  }

 private:
  std::optional<plan::Target> current() const {
    std::vector<std::string> warnings;
    return load_current_or_copy(root_, warnings);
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

  void add_records(const plan::Plan& plan, const CommitRecords& written, Steps& steps) const {
    const auto drop = [&](const std::string& path) {
      if (root_.inspect(path)) steps.remove(path);
    };
    const auto put = [&](const std::string& path, const auto& record) {
      record ? steps.record(path, records::encode(*record)) : drop(path);
    };
    // The fallback is the last config that was current with the booted OS.
    using Fallback = CommitRecords::Fallback;
    if (written.fallback != Fallback::keep || !root_.inspect(records::fallback)) {
      const bool has_one =
          written.fallback != Fallback::none && plan.records_config && plan.previous && !plan.keeps_config();
      has_one ? steps.record(records::fallback, encode(*plan.previous)) : drop(records::fallback);
    }
    put(records::pending, written.pending);
    put(records::rejected, written.rejected);
    put(records::trial, written.trial);
    steps.record(records::result, records::encode(written.result));
  }

  template <typename Record>
  void save(const std::string& path, const std::optional<Record>& record) {
    record ? write(path, records::encode(*record)) : remove(path);
  }

  void write(const std::string& path, const std::string& text) {
    if (root_.read(path) != text) fsops::write_file(root_, path, text, fsops::owned_by_us(0600));
  }

  void remove(const std::string& path) {
    if (root_.inspect(path)) fsops::remove_tree(root_, path);
  }

  const Machine& machine_;
  const fsops::Root& root_;
};

}  // namespace

std::unique_ptr<UpdateStore> make_disk_store(const Machine& machine) { return std::make_unique<DiskStore>(machine); }

}  // namespace mcd::update
