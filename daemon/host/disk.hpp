#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/lifecycle/state.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/store/steps.hpp"
#include "fsops/lock.hpp"

namespace mcd::host {

// Unset means for ever.
using LockTimeout = std::optional<std::chrono::seconds>;

// A node's files, its journal and its records. It holds no policy, so that a model can stand here. Each change is
// atomic, is on stable storage when it returns, and can be repeated.
class Disk {
 public:
  // Files whose presence alone says something.
  enum class Mark { provisioning, force, hosted, fallback };
  struct Current {
    std::optional<plan::Target> target;
    std::vector<std::string> warnings;  // With any, it is the history's copy.
  };

  virtual ~Disk() = default;

  // Writers hold it exclusively. Readers share it, so that they never see half an update. The wait is a safe point,
  // and throws at the timeout.
  virtual std::shared_ptr<void> lock(fsops::Lock::Mode mode, LockTimeout timeout) const = 0;

  virtual std::optional<lifecycle::JournalPhase> journal() const = 0;
  virtual lifecycle::State load() const = 0;
  virtual std::optional<lifecycle::Result> load_result() const = 0;
  virtual std::optional<plan::Target> load_fallback() const = 0;
  virtual std::optional<plan::Ledger> load_ledger() const = 0;
  // When the disk holds `known`, that is not parsed a second time.
  virtual Current load_current(const plan::Config& known = nullptr) const = 0;
  virtual bool has(Mark mark) const = 0;

  // The paths' part of a plan. `current` is what the node has recorded, or null.
  virtual plan::Plan compare(plan::PlanRequest request, const plan::Config& current) const = 0;
  virtual std::vector<rendering::Change> changes_of(const plan::Plan& plan) const = 0;
  virtual plan::Plan validate(const plan::Target& target, plan::Check check, const plan::Config& next) const = 0;
  // Throws for all that could stop the plan's transaction and is known beforehand, such as a full or read-only mount.
  // Returns the copies that it would make.
  virtual std::vector<store::KeptEdit> check_feasible(const plan::Plan& plan) const = 0;
  virtual os::Managed managed() const = 0;

  // Leaves the journal committed, or on failure the node as it was. A repair has no records. Returns the hand edits
  // that were overwritten.
  virtual std::vector<store::KeptEdit> commit(const plan::Plan& plan,
                                              const std::optional<lifecycle::CommitRecords>& records) = 0;
  // Undoes a transaction that did not commit.
  virtual void recover_journal() = 0;
  virtual void revert_journal() = 0;
  virtual void finish_journal() = 0;
  // Returns where it went.
  virtual std::string abandon_journal() = 0;
  // Moves damaged records out of the way. A record that a later release wrote is not damaged, and stays.
  virtual void set_damage_aside() = 0;

  // No value removes the record.
  virtual void save_pending(const std::optional<lifecycle::PendingUpdate>& update) = 0;
  virtual void save_revert(const std::optional<lifecycle::Revert>& revert) = 0;
  virtual void save_rejection(const std::optional<lifecycle::Rejection>& rejection) = 0;
  virtual void save_trial(const std::optional<lifecycle::Trial>& trial) = 0;
  virtual void save_result(const lifecycle::Result& result) = 0;
  virtual void force() = 0;
  virtual void clear(Mark mark) = 0;
};

class Machine;
std::unique_ptr<Disk> make_disk(const Machine& machine);

}  // namespace mcd::host
