#include "daemon/plan/coverage/coverage.hpp"

#include <set>

namespace mcd::plan {

Examination examination_of(Plan validation, std::vector<Gap> gaps) {
  for (const Gap& gap : validation.gaps) {
    if (!is_only_of_updates(gap.reason)) gaps.push_back(gap);
  }
  std::set<std::string> unknown;
  for (const Gap& gap : gaps) {
    if (leaves_nothing(gap.reason)) unknown.insert(gap.path);
  }
  std::set<std::string_view> differing;
  for (const Finding& finding : validation.findings) {
    if (finding.kind == "content" || finding.kind == "missing" || finding.kind == "type") {
      differing.insert(finding.path);
    }
  }
  for (const auto& [physical, entry] : validation.desired) {
    if (unknown.contains(entry.path) || differing.contains(entry.path)) continue;
    const auto rule = validation.rule_for(entry);
    if (rule == DriftPolicy::Rule::ignore || rule == DriftPolicy::Rule::create_only) {
      gaps.push_back({entry.path, Gap::Reason::ignored});
    } else if (entry.redacted_length) {
      gaps.push_back({entry.path, Gap::Reason::redacted});
    }
  }
  return {std::move(validation), std::move(gaps)};
}

void narrow_to(const Scope& scope, Examination& examination) {
  std::erase_if(examination.plan.desired, [&](const auto& item) { return !is_in(scope, item.second.path); });
  std::erase_if(examination.plan.findings, [&](const Finding& finding) {
    return finding.kind != "unfinished-transaction" && !is_in(scope, finding.path);
  });
  std::erase_if(examination.gaps, [&](const Gap& gap) { return gap.path.empty() || !is_in(scope, gap.path); });
}

Coverage coverage_of(const Examination& examination) {
  std::set<std::string_view> with_gap;
  std::set<std::string_view> unknown;
  for (const Gap& gap : examination.gaps) {
    if (gap.path.empty()) continue;
    with_gap.insert(gap.path);
    if (leaves_nothing(gap.reason)) unknown.insert(gap.path);
  }
  return {.whole = examination.plan.desired.size() - with_gap.size(),
          .partly = with_gap.size() - unknown.size(),
          .none = unknown.size()};
}

}  // namespace mcd::plan
