#include "daemon/plan/ownership.hpp"

namespace mcd::plan {

Ownership::Ownership(Resolver& resolver, const PlanRequest& request, const AccountPlan* accounts) {
  const auto& root = resolver.root();
  const auto is_managed = [&](const std::string& path) { return paths.contains(path); };
  const Config previous = request.previous ? request.previous->config : nullptr;
  std::map<std::string, std::string> physical_of;
  std::set<std::string> previous_units;
  if (previous) {
    std::vector<std::string> stale_warnings;
    auto entries =
        accounts != nullptr ? entries_of(previous, root, *accounts) : entries_of(previous, &root, stale_warnings);
    for (auto& entry : entries) {
      const auto& physical = physical_of[entry.path] = resolver.physical_path(entry, is_managed);
      auto spelled = entry.path;
      paths[physical] = {std::move(spelled), {}, std::move(entry)};
    }
    for (const auto& unit : previous->units) previous_units.insert(unit.name);
  }

  // When upstream has applied another config since, it has already let go of whatever that one lacks.
  const Ledger& ledger = request.ledger;
  const bool is_fresh = !previous || previous->name == ledger.config;
  for (const auto& unit : ledger.units) {
    if (is_fresh || previous_units.contains(unit)) claimed_units.insert(unit);
  }
  for (const auto& [spelled, claim] : ledger.claims) {
    const auto known = physical_of.find(spelled);
    const auto physical =
        known != physical_of.end() ? known->second : root.resolve(spelled, fsops::Follow::parents, is_managed);
    if (!is_fresh && !paths.contains(physical) && !claimed_units.contains(claim.unit)) continue;
    paths[physical].spelled = spelled;
    paths[physical].claim = claim;
  }
}

}  // namespace mcd::plan
