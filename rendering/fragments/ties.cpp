#include "rendering/fragments/ties.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/message.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::in_quotes;

void add_pool_labels(const Inputs& inputs, std::vector<Tie>& ties) {
  auto built_in = labels_of_pools({});
  for (const auto& [pool, labels] : inputs.pool_labels) {
    for (const auto& [key, value] : labels) {
      if (built_in[pool].contains(key)) continue;
      const auto selects_it = [key = key](const Value& each) {
        const Value& selector = each["machineConfigPoolSelector"];
        return has_any(selector, [&](const Value& term) { return term.key == key || term["key"].text == key; });
      };
      ties.push_back({key, selects_it,
                      fmt::format("pool {} gains or loses a label that is selected elsewhere", in_quotes(pool)),
                      fmt::format("{} {}={}", pool, key, value), pool});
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
        ties.push_back({term.key, has_it,
                        fmt::format("pool {} gains or loses MachineConfigs that are elsewhere", in_quotes(pool.name)),
                        fmt::format("{} {} {} {}", pool.name, term.key, term.is_negated(), value), pool.name});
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

}  // namespace

std::vector<Tie> changed_ties(const Inputs& before, const Inputs& after) {
  std::vector<Tie> changed;
  std::ranges::set_symmetric_difference(ties_of(before), ties_of(after), std::back_inserter(changed), {}, &Tie::content,
                                        &Tie::content);
  return changed;
}

}  // namespace mcd::fragments
