#pragma once

#include "daemon/drift/watch.hpp"
#include "tests/simulation/catalog.hpp"
#include "tests/simulation/faults.hpp"

namespace simulation {

// All that a transaction covers.
struct Files {
  Contents contents{};
  const Spec* config = &catalog().front();  // The current one. Null on a node that is new.
  bool is_config_damaged = false;           // The history has its copy.
  bool is_upstreams = false;
  plan::Ledger ledger{catalog().front().name, true};
  std::optional<lifecycle::PendingUpdate> pending;
  const Spec* fallback = nullptr;
  std::optional<lifecycle::Rejection> rejected;
  std::optional<lifecycle::Result> result;
  std::optional<lifecycle::Trial> trial;

  // Whether an update to `next` leaves some edit in place, or would have to overwrite it unasked.
  bool has_drift_in_the_way(const Spec& next) const;
};

// Stores and compares, and decides nothing.
class ModelDisk final : public host::Disk, public store::Trail, public drift::Watch {
 public:
  ModelDisk(Faults& faults, os::System& system) : faults_(faults), os_(system) {}

  Files files;
  plan::Settings settings;  // Of every config.
  bool is_forced = false;
  bool is_provisioning = false;
  bool has_news = false;
  bool repairs_by_policy = false;  // The drift policy has the `repair` rule for the quiet path.
  int commits = 0;
  // Runs once, when the lock is next asked for: another process was waiting for it too.
  mutable std::function<void()> cuts_in;

  // No other process can take a step then.
  bool is_locked() const { return !writer_.expired(); }

  std::shared_ptr<void> lock(fsops::Lock::Mode mode, host::LockTimeout) const override;
  std::optional<lifecycle::JournalPhase> journal() const override { return journal_; }
  lifecycle::State load() const override { return {journal_, files.pending, revert_, files.rejected, files.trial}; }
  std::optional<lifecycle::Result> load_result() const override { return files.result; }
  std::optional<plan::Target> load_fallback() const override;
  std::optional<plan::Ledger> load_ledger() const override { return files.ledger; }
  Current load_current(const plan::Config& known) const override;
  bool has(Mark mark) const override;
  plan::Plan compare(plan::PlanRequest request, const plan::Config& current) const override;
  std::vector<rendering::Change> changes_of(const plan::Plan& plan) const override;
  plan::Plan validate(const plan::Target& target, plan::Check scope, const plan::Config& next) const override;
  std::vector<store::KeptEdit> check_feasible(const plan::Plan&) const override { return {}; }
  os::Managed managed() const override { return {}; }
  std::vector<store::KeptEdit> commit(const plan::Plan& plan,
                                      const std::optional<lifecycle::CommitRecords>& records) override;
  void recover_journal() override;
  void revert_journal() override;
  void finish_journal() override;
  std::string abandon_journal() override { throw Violation{"a sound journal was abandoned"}; }
  void set_damage_aside() override { recover_journal(); }
  void save_pending(const std::optional<lifecycle::PendingUpdate>& pending) override { save(files.pending, pending); }
  void save_revert(const std::optional<lifecycle::Revert>& revert) override { save(revert_, revert); }
  void save_rejection(const std::optional<lifecycle::Rejection>& rejection) override;
  void save_trial(const std::optional<lifecycle::Trial>& trial) override { save(files.trial, trial); }
  void save_result(const lifecycle::Result& result) override;
  void force() override;
  void clear(Mark mark) override;

  // Keeps nothing, and checks that the entry is true.
  void record(store::TrailEntry entry) override;

  plan::Plan check(const plan::Target& current, plan::Check scope) override { return validate(current, scope, {}); }
  void repeat_writers(drift::Findings&) const override {}
  bool has_changed() override { return has_news; }
  void forget_news() override { has_news = false; }
  void pace(const std::string&) override {}
  void pause() override {}

 private:
  // Each write may fail, and the process may die on either side of it.
  template <typename Change>
  void write(Change change) {
    faults_.point();
    if (strikes(faults_.write_fails)) fail();
    change();
    faults_.point();
  }
  template <typename Record>
  void save(std::optional<Record>& stored, const std::optional<Record>& record) {
    if (!is_locked()) throw Violation{"a record was written without the lock"};
    if (!stored && !record) return;
    write([&] {
      stored = record;
      has_news = true;
    });
  }
  [[noreturn]] static void fail();
  plan::Plan differences(const plan::PlanRequest& request) const;

  Faults& faults_;
  os::System& os_;
  mutable std::weak_ptr<void> writer_;
  mutable std::weak_ptr<void> reader_;
  std::optional<lifecycle::JournalPhase> journal_;
  Files old_files_;  // The journal's.
  std::optional<lifecycle::Revert> revert_;
};

}  // namespace simulation
