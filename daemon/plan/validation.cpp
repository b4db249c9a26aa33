#include "daemon/plan/validation.hpp"

#include <algorithm>

#include "daemon/os/packages.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/writers/change_record.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/transaction.hpp"

namespace mcd::plan {
namespace {

Finding unfinished(const fsops::Transaction& transaction, fsops::Transaction::Phase phase) {
  const bool mixed = phase == fsops::Transaction::Phase::undo;
  const std::string state = mixed ? "the files may be a mix of two configs" : "the files are those of one config";
  return {.path = transaction.journal_path(phase),
          .kind = "unfinished-transaction",
          .expected = "no journal",
          .found = "a journal",
          .message = "an unfinished transaction was interrupted, and " + state + ": run `mcd-agent recover`",
          .physical = transaction.journal_path(phase)};
}

// Other users may compare a node with a config of their own, although they cannot see the journal.
void check_transaction(const fsops::Root& root, Plan& plan) {
  try {
    const fsops::Transaction transaction(root, paths::own_directory);
    if (const auto phase = transaction.phase())
      plan.findings.insert(plan.findings.begin(), unfinished(transaction, *phase));
  } catch (const fsops::Error& error) {
    if (error.code() != EACCES) throw;
    plan.gaps.push_back({"", Gap::Reason::unreadable, "transaction"});
  }
}

// The extensions of `excused` may be unknown.
void compare_os(const fsops::Root& root, os::System* system, const std::vector<std::string>& excused, Plan& plan) {
  const Target& target = plan.target;
  add_field_gaps(root, system, plan);
  if (system == nullptr) return;
  auto from = target.config->os;
  std::erase_if(from.extensions, [&](const auto& name) { return std::ranges::find(excused, name) == excused.end(); });
  for (const auto& name : os::unknown_extensions(from.extensions)) {
    plan.warnings.push_back(os::describe_unknown_extension(name));
  }
  for (const auto& mismatch : system->mismatches(transition_to(target, from))) {
    plan.findings.push_back({"", mismatch.kind, mismatch.expected, mismatch.found, text::printable(mismatch.message)});
  }
}

const Entry* entry_at(const Plan& plan, const std::string& path) {
  const auto found = std::ranges::find_if(plan.desired, [&](const auto& item) { return item.second.path == path; });
  return found == plan.desired.end() ? nullptr : &found->second;
}

bool changes_os_field(const std::string& kind, const Target& from, const Target& to) {
  const auto before = transition_to(from, {}).to;
  const auto after = transition_to(to, {}).to;
  if (kind == "image") return before.image != after.image;
  if (kind == "kernel-arguments") {
    return before.kernel_arguments != after.kernel_arguments || before.forbidden_arguments != after.forbidden_arguments;
  }
  if (kind == "kernel-type") return before.kernel_type != after.kernel_type;
  return kind == "extensions" && before.extensions != after.extensions;
}

}  // namespace

Plan validate(const fsops::Root& root, os::System* system, const Target& target, Check check, const Config& next) {
  const auto settings = load_settings(root, next ? next : target.config, target.config);
  Plan plan = plan_paths(root, {.target = target,
                                .previous = target,
                                .drift_policy = settings.drift,
                                .is_os_image = system == nullptr && is_os_image(root)});
  plan.warnings.insert(plan.warnings.end(), settings.warnings.begin(), settings.warnings.end());
  check_transaction(root, plan);
  if (!plan.findings.empty()) {
    auto record = load_change_record(root, plan.warnings);
    date_findings(root, record, plan.findings);
  }
  if (check == Check::paths_and_os) compare_os(root, system, target.config->os.extensions, plan);
  return plan;
}

Plan validate_candidate(const fsops::Root& root, os::System* system, const Target& target,
                        const std::function<Config()>& current) {
  Plan plan = validate(root, system, target, Check::paths);
  auto flaws = plan.flaws.all;
  std::erase_if(flaws, [&](const auto& flaw) {
    return std::ranges::any_of(target.config->wrong_hashes, [&](const auto& hash) { return hash.repeats(flaw); });
  });
  const bool is_sound = flaws.empty() && os::unknown_extensions(target.config->os.extensions).empty();
  const Config held = is_sound ? target.config : current();
  refuse_new_flaws(flaws, held.get(), *target.config);
  compare_os(root, system, held ? held->os.extensions : std::vector<std::string>(), plan);
  return plan;
}

bool is_moot(const Finding& finding, const Plan& validation, const Plan& update) {
  if (finding.path.empty()) {
    const auto& left = update.os_mismatches;
    return changes_os_field(finding.kind, validation.target, update.target) ||
           std::ranges::none_of(left, [&](const auto& each) { return each.kind == finding.kind; });
  }
  const auto* before = entry_at(validation, finding.path);
  const auto* after = entry_at(update, finding.path);
  if (before == nullptr) return false;
  return after == nullptr || !same_entry(*before, *after) ||
         std::ranges::none_of(update.findings, [&](const auto& each) { return each.path == finding.path; });
}

std::string drift_headline(const std::string& config) {
  return "unexpected on-disk state validating against " + text::printable(config);
}

os::Transition transition_to(const Target& target, const rendering::OsSpec& from) {
  os::Transition transition{from, target.config->os, !target.image.empty()};
  if (transition.layered) transition.to.image = target.image;
  return transition;
}

}  // namespace mcd::plan
