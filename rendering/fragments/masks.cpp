#include "rendering/fragments/masks.hpp"

#include <algorithm>
#include <set>

#include "rendering/delta.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/statements.hpp"

namespace mcd::fragments {
namespace {

// A statement, with the object that makes it.
struct Claim {
  std::string value;
  bool is_item = false;
  std::string object;
  std::string carrier;
  std::string file;
  std::uint32_t line = 0;
};
using Claims = std::map<std::string, std::vector<Claim>>;  // By their subject.

Claims claims_in(const Inputs& inputs, const std::string& pool) {
  Claims claims;
  for (auto& [subject, statements] : statements_of(select_pool(inputs, pool))) {
    for (auto& [place, value, kind] : statements) {
      if (kind == Statement::Kind::summary) continue;
      const rendering::Origin& origin = place.origin->whole();
      claims[subject].push_back({std::move(value), kind == Statement::Kind::item, origin.config,
                                 inputs.carriers.at(&origin), origin.file, place.line});
    }
  }
  return claims;
}

// The controller lists a mirror once, however many objects name it.
Claims mirrors_in(const Inputs& inputs) {
  Claims claims;
  for (const Generator& each : inputs.generators) {
    for (const Value& list : each.object["spec"].items) {
      for (const Value& entry : list.items) {
        for (const Value& mirror : entry["mirrors"].items) {
          claims[rendering::registries_conf].push_back({entry["source"].text + ' ' + mirror.text, true,
                                                        each.object["metadata"]["name"].text, each.carrier, each.file,
                                                        each.line});
        }
      }
    }
  }
  return claims;
}

// For each claim that only `own` has: what makes the two sides the same in spite of it.
void add_masked(const std::vector<Claim>& own, const std::vector<Claim>& other, std::vector<Unread>& found) {
  if (other.empty()) return;
  std::set<std::pair<std::string_view, std::string_view>> kept;
  for (const Claim& each : other) kept.emplace(each.object, each.value);
  for (const Claim& claim : own) {
    if (kept.contains({claim.object, claim.value})) continue;
    const auto may_be_absent = [&](const Claim& each) {
      return !each.carrier.empty() && each.carrier != claim.carrier;
    };
    const auto repeats_it = [&](const Claim& each) { return each.value == claim.value && may_be_absent(each); };
    const bool is_masked = claim.is_item ? std::ranges::any_of(other, repeats_it)
                                         : own.back().value == other.back().value &&
                                               (may_be_absent(own.back()) || may_be_absent(other.back()));
    if (is_masked) {
      found.push_back({claim.file, claim.line,
                       "is overridden or repeated from another folder or wrapper, which its cluster may not get"});
    }
  }
}

void add_masked(Claims before, Claims after, std::vector<Unread>& found) {
  for (const auto& [subject, claims] : after) add_masked(claims, before[subject], found);
  for (const auto& [subject, claims] : before) add_masked(claims, after[subject], found);
}

}  // namespace

std::vector<Unread> masked_changes(const Inputs& before, const Inputs& after) {
  std::vector<Unread> found;
  add_masked(mirrors_in(before), mirrors_in(after), found);
  std::set<std::string> pools;
  for (const Inputs* side : {&before, &after}) {
    if (std::ranges::any_of(side->carriers, [](const auto& each) { return !each.second.empty(); })) {
      pools.merge(pools_of(before));
      pools.merge(pools_of(after));
    }
  }
  for (const auto& pool : pools) add_masked(claims_in(before, pool), claims_in(after, pool), found);
  return each_once(std::move(found));
}

}  // namespace mcd::fragments
