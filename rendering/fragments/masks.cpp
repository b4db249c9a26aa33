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

// Each object, as text, by its carrier.
std::map<std::string, std::set<std::string>> carried_in(const Inputs& inputs) {
  std::map<std::string, std::set<std::string>> carried;
  for (const Fragment& each : inputs.fragments)
    carried[inputs.carriers.at(&each.origin)].insert(each.origin.config + each.role() + json_text_of(each.spec));
  for (const Generator& each : inputs.generators) carried[each.carrier].insert(json_text_of(each.object));
  return carried;
}

using Carriers = std::set<std::string>;

Carriers carriers_in(const Inputs& inputs) {
  Carriers carriers;
  for (const auto& [origin, carrier] : inputs.carriers) carriers.insert(carrier);
  for (const Generator& each : inputs.generators) carriers.insert(each.carrier);
  return carriers;
}

// For each claim that only `own` has: what makes the two sides the same in spite of it.
void add_masked(const std::vector<Claim>& own, const std::vector<Claim>& other, const Carriers& lasting,
                std::vector<Unread>& found) {
  if (other.empty()) return;
  std::multimap<std::pair<std::string_view, std::string_view>, const Claim*> others;
  for (const Claim& each : other)
    others.emplace(std::pair<std::string_view, std::string_view>(each.object, each.value), &each);
  for (const Claim& claim : own) {
    const auto [first, last] = others.equal_range({claim.object, claim.value});
    // To go from a carrier that is gone to a new one is to stay, under another name.
    const auto has_stayed = [&](const auto& each) {
      const Claim& same = *each.second;
      return same.file == claim.file || same.carrier == claim.carrier ||
             (!lasting.contains(same.carrier) && !lasting.contains(claim.carrier));
    };
    if (std::any_of(first, last, has_stayed)) continue;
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

void add_masked(Claims before, Claims after, const Carriers& lasting, std::vector<Unread>& found) {
  for (const auto& [subject, claims] : after) add_masked(claims, before[subject], lasting, found);
  for (const auto& [subject, claims] : before) add_masked(claims, after[subject], lasting, found);
}

}  // namespace

std::vector<Unread> masked_changes(const Inputs& before, const Inputs& after) {
  auto all = carriers_in(before);
  // What a merge leaves behind is what both have.
  auto lasting = carriers_in(after);
  all.merge(lasting);
  std::vector<Unread> found;
  if (all.size() < 2) return found;
  add_masked(mirrors_in(before), mirrors_in(after), lasting, found);
  auto pools = pools_of(before);
  pools.merge(pools_of(after));
  for (const auto& pool : pools) add_masked(claims_in(before, pool), claims_in(after, pool), lasting, found);
  return each_once(std::move(found));
}

bool may_lack_policy(const Inputs& before, const Inputs& after) {
  if (!after.policy || after.policy_carrier.empty()) return false;
  auto old = carried_in(before);
  auto now = carried_in(after);
  for (const auto& item : old) now.try_emplace(item.first);
  return std::ranges::any_of(now, [&](const auto& each) {
    return !each.first.starts_with(after.policy_carrier) && each.second != old[each.first];
  });
}

}  // namespace mcd::fragments
