#include "rendering/fragments/ties.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/moves.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::in_quotes;
using End = Tie::End;

void add_pool_labels(const Inputs& inputs, std::vector<Tie>& ties) {
  auto built_in = labels_of_pools({});
  for (const auto& [pool, labels] : inputs.pool_labels) {
    for (const auto& [key, value] : labels) {
      if (built_in[pool].contains(key)) continue;
      // These two change with each release of a chart, so no selector could keep to them.
      const bool is_version = key == "helm.sh/chart" || key == "app.kubernetes.io/version";
      const auto selects_it = [key = key](const Value& each) {
        const Value& selector = each["machineConfigPoolSelector"];
        return has_any(selector, [&](const Value& term) { return term.key == key || term["key"].text == key; });
      };
      const auto asks_for_it = [label = Labels{{key, value}}](const LabelRequirement& term) {
        return label.contains(term.key) && rendering::matches({term}, label) != term.is_negated();
      };
      const bool is_selected_here = std::ranges::any_of(
          inputs.generators, [&](const Generator& each) { return std::ranges::any_of(each.selector, asks_for_it); });
      ties.push_back({key, selects_it,
                      fmt::format("pool {} gains or loses a label that may be selected elsewhere", in_quotes(pool)),
                      fmt::format("{} {}={}", pool, key, value), pool,
                      is_version || is_selected_here ? End::optional : End::missing});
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
                        std::ranges::any_of(inputs.fragments, is_here) ? End::optional : End::missing});
      }
    }
  }
}

void add_built_in_roles(const Inputs& inputs, std::vector<Tie>& ties) {
  for (const Pool& pool : inputs.pools) {
    for (const std::string role : {"master", "worker", "arbiter"}) {
      const bool is_usual = role == (inherits_from_workers(pool.name) ? "worker" : pool.name);
      if (matches(pool.selector, {{rendering::role_label, role}}) == is_usual) continue;
      ties.push_back({.cause = fmt::format("pool {} gains or loses OpenShift's own MachineConfigs of the role {}",
                                           in_quotes(pool.name), role),
                      .content = pool.name + ' ' + role,
                      .end = End::openshifts});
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
  add_built_in_roles(inputs, ties);
  add_profiles(inputs, ties);
  std::ranges::sort(ties, {}, &Tie::content);
  return ties;
}

}  // namespace

std::vector<Tie> changed_ties(const Inputs& before, const Inputs& after) {
  std::vector<Tie> changed;
  std::ranges::set_symmetric_difference(ties_of(before), ties_of(after), std::back_inserter(changed), {}, &Tie::content,
                                        &Tie::content);
  // A pool that comes or goes is compared with the workers', whose config its nodes have without it.
  for (Tie& tie : changed) {
    if (tie.end == End::missing && !(has_pool(before, after, tie.pool) && has_pool(after, before, tie.pool)))
      tie.end = End::optional;
  }
  std::ranges::move(ties_of_moves(before, after), std::back_inserter(changed));
  return changed;
}

}  // namespace mcd::fragments
