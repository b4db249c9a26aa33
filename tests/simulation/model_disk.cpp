#include "tests/simulation/model_disk.hpp"

#include <algorithm>

#include "fsops/error.hpp"

namespace simulation {

using lifecycle::JournalPhase;

bool Files::has_drift_in_the_way(const Spec& next) const {
  for (int path = 0; path < path_count && config != nullptr; ++path) {
    const int wanted = config->contents.at(path);
    if (contents.at(path) != wanted && next.contents.at(path) == wanted) return true;
  }
  return false;
}

void ModelDisk::fail() { throw fsops::Error("the disk failed", EIO); }

std::shared_ptr<void> ModelDisk::lock(fsops::Lock::Mode mode, host::LockTimeout) const {
  const bool writes = mode == fsops::Lock::Mode::exclusive;
  if (is_locked() || (writes && !reader_.expired())) throw Violation{"a process waits for a lock that it holds"};
  if (cuts_in && reader_.expired()) std::exchange(cuts_in, nullptr)();
  std::shared_ptr<void> held = std::make_shared<int>();
  (writes ? writer_ : reader_) = held;
  return held;
}

std::optional<plan::Target> ModelDisk::load_fallback() const {
  return files.fallback != nullptr ? std::optional(plan::Target{files.fallback->config}) : std::nullopt;
}

host::Disk::Current ModelDisk::load_current(const plan::Config&) const {
  if (strikes(faults_.read_fails)) fail();
  if (files.config == nullptr) return {};
  return {plan::Target{files.config->config}, std::vector<std::string>(files.is_config_damaged ? 1 : 0, "damaged")};
}

bool ModelDisk::has(Mark mark) const {
  if (mark == Mark::fallback) return files.fallback != nullptr;
  return mark == Mark::force ? is_forced : mark == Mark::provisioning && is_provisioning;
}

plan::Plan ModelDisk::differences(const plan::PlanRequest& request) const {
  const Spec& spec = spec_named(request.target.config->name);
  plan::Plan plan{request.target, request.previous};
  const auto* only = request.only();
  for (int path = 0; path < path_count; ++path) {
    if (files.contents.at(path) == spec.contents.at(path)) continue;
    const auto& name = path_names.at(path);
    plan.findings.push_back({.path = name, .kind = "content", .message = name + " differs"});
    if (path == quiet && repairs_by_policy) plan.findings.back().severity = plan::Finding::Severity::repair;
    if (only != nullptr && !only->contains("/") && !only->contains(name)) continue;
    plan.changes.push_back(
        {.physical = name, .entry = spec.entries.at(name), .overwrites_edit = files.contents.at(path) == edited});
  }
  return plan;
}

plan::Plan ModelDisk::compare(plan::PlanRequest request, const plan::Config&) const {
  auto plan = differences(request);
  const auto& name = request.target.config->name;
  plan.desired = spec_named(name).entries;
  if (is<plan::intent::Apply>(request.intent)) {
    plan.windows = settings.windows;
    plan.reboot = settings.reboot;
  }
  plan.by = request.in_cluster() ? plan::Initiator::daemon : plan::Initiator::command;
  plan.ledger = {name, request.in_cluster() || (plan.keeps_config() && came_from_cluster(files.ledger, name))};
  return plan;
}

std::vector<rendering::Change> ModelDisk::changes_of(const plan::Plan& plan) const {
  std::vector<rendering::Change> changes;
  changes.reserve(plan.changes.size());
  for (const auto& change : plan.changes) changes.push_back({.name = change.physical});
  return changes;
}

plan::Plan ModelDisk::validate(const plan::Target& target, plan::Check scope, const plan::Config&) const {
  if (strikes(faults_.read_fails)) fail();
  auto plan = differences({target, target});
  if (!plan.findings.empty()) plan.desired = spec_named(target.config->name).entries;
  if (scope == plan::Check::paths) return plan;
  for (const auto& mismatch : os_.mismatches(transition_to(target, {}))) {
    plan.findings.push_back({.kind = mismatch.kind, .message = mismatch.message});
  }
  return plan;
}

std::vector<store::KeptEdit> ModelDisk::commit(const plan::Plan& plan,
                                               const std::optional<lifecycle::CommitRecords>& records) {
  if (journal_) throw Violation{"a commit began inside an unfinished transaction"};
  if (!is_locked()) throw Violation{"a commit began without the lock"};
  const Spec& spec = spec_named(plan.target.config->name);
  std::vector<store::KeptEdit> edits;
  write([&] {
    old_files_ = files;
    journal_ = JournalPhase::undo;
    has_news = true;
    for (const auto& change : plan.changes) {
      const auto path = std::ranges::find(path_names, change.physical) - path_names.begin();
      files.contents.at(path) = spec.contents.at(path);
      if (change.overwrites_edit) edits.push_back({.path = change.physical});
    }
    files.ledger = plan.ledger;
    if (plan.records_config) {
      files.config = &spec;
      files.is_upstreams = files.is_config_damaged = false;
    }
    if (!records) return;
    using Fallback = lifecycle::CommitRecords::Fallback;
    if (records->fallback == Fallback::none) files.fallback = nullptr;
    if (records->fallback == Fallback::previous_config) files.fallback = &spec_named(plan.previous->config->name);
    files.pending = records->pending;
    files.rejected = records->rejected;
    files.result = records->result;
    files.trial = records->trial;
  });
  journal_ = JournalPhase::committed;
  ++commits;
  faults_.point();
  return edits;
}

void ModelDisk::record(store::TrailEntry entry) {
  using Ending = store::TrailEntry::Outcome;
  if (entry.outcome == Ending::committed) {
    const Spec& spec = spec_named(entry.to.config);
    const auto is_as_written = [](int found, int wanted) { return found == wanted || found == edited; };
    const bool holds_it = files.config == &spec || std::ranges::equal(files.contents, spec.contents, is_as_written);
    if (journal_ != JournalPhase::committed || !holds_it) {
      throw Violation{"the trail claims a commit that the disk does not hold"};
    }
  }
  if ((entry.outcome == Ending::undone || entry.outcome == Ending::reverted) && journal_) {
    throw Violation{"the trail claims that files went back while their transaction is unfinished"};
  }
  if (entry.outcome == Ending::passed && files.trial) throw Violation{"the trail claims a verdict that is not stored"};
}

void ModelDisk::recover_journal() {
  if (journal_ == JournalPhase::undo) {
    write([&] {
      files = old_files_;
      journal_ = JournalPhase::scratch;
      has_news = true;
    });
  }
  if (journal_ == JournalPhase::scratch) write([&] { journal_.reset(); });
}

void ModelDisk::revert_journal() {
  if (journal_ == JournalPhase::committed) write([&] { journal_ = JournalPhase::undo; });
  recover_journal();
}

void ModelDisk::finish_journal() {
  if (journal_ != JournalPhase::committed) return;
  write([&] { journal_ = JournalPhase::scratch; });
  recover_journal();
}

// The watch does not cover these two.
void ModelDisk::save_rejection(const std::optional<lifecycle::Rejection>& rejection) {
  if (rejection || files.rejected) write([&] { files.rejected = rejection; });
}

void ModelDisk::save_result(const lifecycle::Result& result) {
  write([&] { files.result = result; });
}

void ModelDisk::force() {
  write([&] { is_forced = has_news = true; });
}

void ModelDisk::clear(Mark mark) {
  if (!has(mark)) return;
  write([&] {
    if (mark == Mark::fallback) files.fallback = nullptr;
    if (mark == Mark::force) is_forced = false;
    if (mark == Mark::provisioning) is_provisioning = false;
  });
}

}  // namespace simulation
