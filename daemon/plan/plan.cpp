#include "daemon/plan/plan.hpp"

#include <array>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/planner.hpp"

namespace mcd::plan {

using Rule = DriftPolicy::Rule;

std::string_view to_string(PathChange::Verb verb) {
  constexpr std::array names{"create", "change", "restore", "delete"};
  return names.at(static_cast<std::size_t>(verb));
}

bool PlanRequest::in_cluster() const {
  if (const auto* apply = std::get_if<intent::Apply>(&intent)) return apply->by == Initiator::daemon;
  return goes_back() && std::get<intent::GoBack>(intent).by == Initiator::daemon;
}

const std::set<std::string>* PlanRequest::only() const {
  static const std::set<std::string> none;
  if (const auto* repair = std::get_if<intent::Repair>(&intent)) return &repair->paths;
  return is<intent::Adopt, intent::Finish>(intent) ? &none : nullptr;
}

Rule Plan::rule_for(const Entry& entry) const {
  return paths::is_rotated(entry.path) ? Rule::ignore : drift_policy.rule_for(entry.path);
}

void Plan::report(const Entry& entry, const Comparison& found) {
  const Rule rule = rule_for(entry);
  if (rule == Rule::ignore || (rule == Rule::create_only && found.node)) return;
  for (auto finding : found.findings) {
    if (rule == Rule::warn) finding.severity = Finding::Severity::warn;
    if (rule == Rule::repair) finding.severity = Finding::Severity::repair;
    findings.push_back(std::move(finding));
  }
}

Plan plan_paths(const fsops::Root& root, const PlanRequest& request) { return Planner(root, request).run(); }

}  // namespace mcd::plan
