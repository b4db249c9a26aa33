#include "rendering/fragments/ties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/statements.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::in_quotes;
using rendering::Selection;

void add_pool_labels(const Inputs& inputs, std::vector<Tie>& ties) {
  auto built_in = labels_of_pools({});
  for (const auto& [pool, labels] : inputs.pool_labels) {
    for (const auto& [key, value] : labels) {
      if (built_in[pool].contains(key)) continue;
      // Helm's own change with each release of a chart.
      const bool is_for_selectors = !key.starts_with("helm.sh/") && !key.starts_with("app.kubernetes.io/");
      const auto selects_it = [key = key](const Value& each) {
        const Value& selector = each["machineConfigPoolSelector"];
        return has_any(selector, [&](const Value& term) { return term.key == key || term["key"].text == key; });
      };
      ties.push_back({key, selects_it,
                      fmt::format("pool {} gains or loses a label that may be selected elsewhere", in_quotes(pool)),
                      fmt::format("{} {}={}", pool, key, value), pool,
                      is_for_selectors && inputs.fragments.empty() && inputs.generators.empty()});
    }
  }
}

// Every custom pool takes the workers' configs, and the control plane's pools their own.
void add_pool_selectors(const Inputs& inputs, std::vector<Tie>& ties) {
  for (const Pool& pool : inputs.pools) {
    for (const LabelRequirement& term : pool.selector) {
      for (const auto& value : term.values.empty() ? std::vector<std::string>{""} : term.values) {
        const bool is_usual = value == "worker" || (value == pool.name && !inherits_from_workers(value));
        if (is_usual && !term.is_negated()) continue;
        const auto has_it = [key = term.key, value](const Value& each) {
          const Value& label = each["metadata"]["labels"][key];
          return each["kind"].text == "MachineConfig" && label && (value.empty() || label.text == value);
        };
        const auto is_here = [&](const Fragment& each) {
          return each.labels.contains(term.key) && (value.empty() || each.labels.at(term.key) == value);
        };
        ties.push_back({term.key, has_it,
                        fmt::format("pool {} gains or loses MachineConfigs that are elsewhere", in_quotes(pool.name)),
                        fmt::format("{} {} {} {}", pool.name, term.key, term.is_negated(), value), pool.name,
                        std::ranges::none_of(inputs.fragments, is_here)});
      }
    }
  }
}

void add_profiles(const Inputs& inputs, std::vector<Tie>& ties) {
  for (const Generator& generator : inputs.generators) {
    for (const Value& profile : generator.object["spec"]["profile"].items) {
      const std::string& name = profile["name"].text;
      const auto settings = boot_settings_of(profile);
      if (name.empty() || settings.empty()) continue;
      const auto includes_it = [name](const Value& each) {
        return each["name"].text != name && contains(boot_settings_of(each), name);
      };
      ties.push_back(
          {name, includes_it,
           fmt::format("the profile {} changes its boot settings, and is included elsewhere", in_quotes(name)),
           name + settings});
    }
  }
}

std::vector<Tie> ties_of(const Inputs& inputs) {
  std::vector<Tie> ties;
  add_pool_labels(inputs, ties);
  add_pool_selectors(inputs, ties);
  add_profiles(inputs, ties);
  std::ranges::sort(ties, {}, &Tie::content);
  return ties;
}

// A statement that both sides have, in MachineConfigs of two names.
struct Move {
  std::string subject;
  std::string value;
  std::pair<std::string, std::string> names;  // In their order.

  bool passes(const std::string& name, const Statements& theirs) const {
    const auto is_other = [&](const Statement& each) { return each.value != value; };
    // A cluster has one object of each name, so one with either of these is for another cluster.
    return names.first < name && name < names.second && theirs.contains(subject) &&
           std::ranges::any_of(theirs.at(subject), is_other);
  }
};

// Of the settings only the last counts, and of the lists only the kernel's arguments have an order.
std::map<std::pair<std::string, std::string>, Statement> ordered_in(const Selection& selection) {
  std::map<std::pair<std::string, std::string>, Statement> ordered;
  for (const auto& [subject, statements] : statements_of(selection)) {
    for (const Statement& each : subject == "kernelArguments" ? std::span(statements) : std::span(statements).last(1)) {
      if (each.kind == Statement::Kind::setting || subject == "kernelArguments") ordered[{subject, each.value}] = each;
    }
  }
  return ordered;
}

std::vector<Move> moves_between(const Selection& before, const Selection& after) {
  std::vector<Move> moves;
  const auto old = ordered_in(before);
  for (const auto& [key, statement] : ordered_in(after)) {
    if (!old.contains(key)) continue;
    const std::string& was = old.at(key).place.origin->whole().config;
    const std::string& is = statement.place.origin->whole().config;
    if (was != is) moves.push_back({key.first, key.second, std::minmax(was, is)});
  }
  return moves;
}

// MachineConfigs are merged by their names, so to rename one may change whose entry wins.
void add_moves(const Inputs& before, const Inputs& after, std::vector<Tie>& ties) {
  for (const auto& pool : pools_of(after)) {
    auto moves = moves_between(select_pool(before, pool), select_pool(after, pool));
    if (moves.empty()) continue;
    const auto is_passed = [moves = std::move(moves), pool](const Value& each) {
      if (each["kind"].text != "MachineConfig") return false;
      const std::string& role = each["metadata"]["labels"][rendering::role_label].text;
      if (!role.empty() && inherits_from_workers(role) != inherits_from_workers(pool)) return false;
      Fragment other;
      other.spec = each["spec"];
      const auto theirs = statements_of({&other});
      return std::ranges::any_of(moves, [&](const Move& move) { return move.passes(name_of(each), theirs); });
    };
    ties.push_back({"MachineConfig", is_passed,
                    fmt::format("pool {} merges an entry in another order with one that is elsewhere", in_quotes(pool)),
                    pool});
  }
}

}  // namespace

std::vector<Tie> changed_ties(const Inputs& before, const Inputs& after) {
  std::vector<Tie> changed;
  std::ranges::set_symmetric_difference(ties_of(before), ties_of(after), std::back_inserter(changed), {}, &Tie::content,
                                        &Tie::content);
  // A pool that comes or goes is compared with the workers', whose config its nodes have without it.
  for (Tie& tie : changed)
    tie.is_loose = tie.is_loose && has_pool(before, after, tie.pool) && has_pool(after, before, tie.pool);
  add_moves(before, after, changed);
  return changed;
}

}  // namespace mcd::fragments
