#include "daemon/lint/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/lint/checks.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/metadata.hpp"
#include "rendering/validation.hpp"

namespace mcd::lint {
namespace {

using fragments::Inputs;
using rendering::Diagnostic;
using rendering::Fragment;
using rendering::Rule;
using rendering::Selection;

void warn_of_missing_role(const Fragment& fragment, Inputs& inputs) {
  if (!fragment.role().empty() || fragment.is_rendered() || !fragment.spec) return;
  inputs.problems.add(Rule::passed_over, fragment.origin.file, fragment.line,
                      fmt::format("has no label {}, so no pool selects it", rendering::role_label));
}

std::set<const Fragment*> in_any_pool(const Inputs& inputs) {
  std::set<const Fragment*> selected;
  for (const auto& pool : inputs.pools) {
    for (const Fragment* fragment : select_pool(inputs, pool.name)) selected.insert(fragment);
  }
  return selected;
}

// With no base there is no telling whether these are changes.
void check_pool(const Selection& selection, rendering::Diagnostics& problems) {
  const Merged merged = merge_and_check({.selection = selection, .digest = Digest::zeros}, problems);
  if (std::ranges::any_of(selection, &Fragment::is_rendered) || std::ranges::any_of(selection, &Fragment::is_ignition))
    return;
  check_reconcilable({.config = std::make_shared<const rendering::MachineConfig>()}, merged, {}, Rule::note, problems);
}

}  // namespace

Selection choose_pool(Inputs& inputs, const std::string& pool) {
  const auto selected = in_any_pool(inputs);
  for (const Fragment& fragment : inputs.fragments) {
    if (!selected.contains(&fragment)) warn_of_missing_role(fragment, inputs);
    if (fragment.is_rendered()) {
      inputs.problems.add(Rule::note, fragment.origin.file, 0,
                          "a rendered config is no part of a pool, and is passed over");
    }
  }
  Selection selection = select_pool(inputs, pool);
  if (!selection.empty() && !pools_of(inputs).contains(pool)) {
    inputs.problems.add(
        Rule::note, "--pool", 0,
        fmt::format("no input names the pool {}, so it has only the workers' configs", rendering::in_quotes(pool)));
  }
  return selection;
}

Selection choose_for_base(Inputs& inputs, const std::string& pool, const Base* base) {
  if (!pool.empty()) return choose_pool(inputs, pool);
  const std::string own = base != nullptr ? fragments::pool_of_rendered(base->config->name) : "";
  std::set<std::string> roles;
  for (const Fragment& fragment : inputs.fragments) roles.insert(fragment.role());
  roles.erase("");
  if (roles.size() > 1) {
    if (!own.empty()) return choose_pool(inputs, own);
    throw rendering::ConfigError(fmt::format("the MachineConfigs have several roles ({}); choose with --pool NAME",
                                             text::joined({roles.begin(), roles.end()}, ", ")));
  }
  if (!own.empty() && !roles.empty() && select_pool(inputs, own).empty()) {
    inputs.problems.add(
        Rule::note, base->config->source, 0,
        fmt::format("is of the pool {}, and the configs merged over it have the role {}; --pool chooses",
                    rendering::in_quotes(own), rendering::in_quotes(*roles.begin())));
  }
  return select_all(inputs);
}

std::vector<Diagnostic> problems_of(const Inputs& inputs, const Selection& selection) {
  std::set<const rendering::Origin*> own;
  for (const Fragment* fragment : selection) own.insert(&fragment->origin);
  std::vector<Diagnostic> problems = inputs.problems.all();
  std::erase_if(problems, [&](const Diagnostic& problem) {
    const rendering::Origin* origin = problem.origin;
    return origin != nullptr && !origin->is_base && problem.rule > Rule::object && !own.contains(&origin->whole());
  });
  return problems;
}

void check_all(Inputs& inputs, const std::string& pool, const Base* base,
               const std::set<std::string>& storage_overrides) {
  std::set<const Fragment*> checked;
  if (base != nullptr) {
    const Selection selection = choose_for_base(inputs, pool, base);
    const Merged merged =
        merge_and_check({.selection = selection, .base = base, .digest = Digest::zeros}, inputs.problems);
    check_reconcilable({{&base->fragment}, base->config}, merged, storage_overrides, Rule::reconcile, inputs.problems);
    checked.insert(selection.begin(), selection.end());
  }
  // Each pool repeats the workers' configs, so their number multiplies the work.
  constexpr std::size_t most_pools = 100;
  const auto pools = pool.empty() ? pools_of(inputs) : std::set{pool};
  if (pools.size() > most_pools) throw rendering::ConfigError("there are more than 100 pools; choose with --pool NAME");
  for (const std::string& name : pools) {
    const Selection selection = pool.empty() ? select_pool(inputs, name) : choose_pool(inputs, name);
    const auto is_checked = [&](const Fragment* fragment) { return checked.contains(fragment); };
    if (base != nullptr && std::ranges::any_of(selection, is_checked)) continue;
    check_pool(selection, inputs.problems);
    if (base == nullptr) checked.insert(selection.begin(), selection.end());
  }
  if (!pool.empty()) return;
  for (const Fragment& fragment : inputs.fragments) {
    if (checked.contains(&fragment)) continue;
    if (!fragment.is_ignition) warn_of_missing_role(fragment, inputs);
    check_pool({&fragment}, inputs.problems);
  }
}

std::vector<Diagnostic> problems_of_config(rendering::Tree& tree, const rendering::MachineConfig& config) {
  fragments::check_alone(tree.fragment, tree.diagnostics);
  const auto spec = merge({&tree.fragment}, tree.diagnostics);
  validate_ignition(rendering::Field(spec["config"], tree.diagnostics));
  add_warnings(spec, config, Root::at_hand, tree.diagnostics);

  std::vector<Diagnostic> problems = tree.diagnostics.all();
  std::erase_if(problems, [&](const Diagnostic& problem) {
    const auto is_said = [&](const std::string& warning) { return warning.ends_with(problem.cause); };
    return problem.rule <= Rule::object || std::ranges::any_of(config.warnings, is_said);
  });
  for (Diagnostic& problem : problems) problem.origin = nullptr;
  return problems;
}

void drop_silenced(std::vector<Diagnostic>& problems, const Inputs& inputs, const std::vector<std::string>& ignored) {
  std::map<const rendering::Origin*, std::vector<std::string>> own;
  for (const auto& fragment : inputs.fragments) {
    for (const auto& name : text::split(fragment.annotations["mcd-agent.lint/ignore"].text, ','))
      own[&fragment.origin].emplace_back(text::trimmed(name));
  }
  std::erase_if(problems, [&](const Diagnostic& problem) {
    const auto has_it = [&](const std::vector<std::string>& names) {
      return std::ranges::count(names, text_of(problem.rule).name) > 0;
    };
    return !problem.is_error() &&
           (has_it(ignored) || (problem.origin != nullptr && has_it(own[&problem.origin->whole()])));
  });
}

void sort_problems(std::vector<Diagnostic>& problems) {
  std::multimap<std::string, Diagnostic> ordered;
  for (Diagnostic& problem : problems) {
    const std::string key = fmt::format("{} {:10}", problem.file, problem.line);
    ordered.emplace(key, std::move(problem));
  }
  problems.clear();
  for (auto& item : ordered) problems.push_back(std::move(item.second));
}

std::string log_problems(std::vector<Diagnostic> problems, bool (*refuses)(const Diagnostic&)) {
  constexpr std::size_t most_named = 10;
  sort_problems(problems);
  std::vector<std::string> errors;
  for (const Diagnostic& problem : problems) {
    const auto line = fmt::format("{}: {}", problem.where(), problem.message());
    if (refuses(problem)) {
      if (errors.size() <= most_named)
        errors.push_back(errors.size() < most_named ? line : "`mcd-agent lint` lists the rest");
    } else if (problem.stops_comparison()) {
      log::warn(fmt::format("{}; {} would refuse this", line, problem.rule == Rule::node ? "a node" : "a cluster"));
    } else {
      (problem.rule == Rule::note ? log::info : log::warn)(line);
    }
  }
  return text::joined(errors, "; ");
}

}  // namespace mcd::lint
