#include "daemon/cli/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/lint/lint.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::cli {
namespace {

using fragments::Inputs;
using rendering::Selection;

std::string unreconcilable(const Comparison& comparison, const std::vector<std::string>& causes) {
  if (causes.empty()) return "";
  return fmt::format("can't reconcile config {} with {}: {}", comparison.from->name, comparison.to->name,
                     text::joined(causes, "; "));
}

// Standard input can be read only once, and one List may hold both configs.
std::pair<plan::Config, plan::Config> read_both(const DiffOptions& options) {
  const auto& paths = options.configs;
  const auto& names = options.names;
  const auto old_bytes = local::read_input(paths.front());
  const auto new_bytes = paths.size() == 1 ? old_bytes : local::read_input(paths.back());
  std::string_view old_name = names.empty() ? "" : std::string_view(names.front());
  std::string_view new_name = names.empty() ? "" : std::string_view(names.back());
  if (names.size() == 1) {
    // Beside a List, a file with one config needs no name.
    const bool is_old_list = rendering::holds_several(old_bytes, "MachineConfig");
    if (is_old_list != rendering::holds_several(new_bytes, "MachineConfig")) (is_old_list ? new_name : old_name) = {};
  }
  return {local::parse_without_fetching(old_bytes, paths.front(), old_name),
          local::parse_without_fetching(new_bytes, paths.back(), new_name)};
}

Comparison compare_whole(const Common& common, const DiffOptions& options) {
  auto [from, to] = read_both(options);
  Comparison comparison{std::move(from), std::move(to), local::read_policy(common.root, options.changes.policy)};
  if (!options.changes.force) {
    plan::refuse_new_mistakes(comparison.to, comparison.from);
    rendering::refuse_part_for_whole(*comparison.from, *comparison.to);
  }
  std::vector<std::string> causes;
  for (auto& forbidden : fields_forbidden_by_controller(*comparison.from, *comparison.to)) {
    causes.push_back(std::move(forbidden.cause));
  }
  if (account_rule_for(comparison.from.get(), *comparison.to) == rendering::AccountRule::any_account) {
    for (auto& forbidden : forbidden_account_fields(*comparison.from, *comparison.to))
      causes.push_back(std::move(forbidden.cause));
  }
  // A gate guards a cluster. Without one, the question may be about a node on its own.
  if (!options.fail_on.empty()) {
    comparison.refusal = unreconcilable(comparison, causes);
  } else if (!causes.empty()) {
    comparison.hints.push_back("a cluster's render controller would refuse this: " + text::joined(causes, "; "));
  }
  return comparison;
}

Comparison compare_merged(const Common& common, const DiffOptions& options, const lint::Merged& before,
                          const lint::MergeRequest& request, Inputs& inputs) {
  const auto after = lint::merge_and_check(request, inputs.problems);
  Comparison comparison{before.config, after.config, local::read_policy(common.root, options.changes.policy, &inputs),
                        fragments::sources_of_changes(before.selection, after.selection)};
  comparison.errors =
      lint::log_problems(lint::problems_of(inputs, request.selection),
                         [](const rendering::Diagnostic& problem) { return problem.stops_comparison(); });
  rendering::Diagnostics forbidden;
  lint::check_reconcilable(before, after, comparison.policy.storage_overrides, rendering::Rule::reconcile, forbidden);
  std::vector<std::string> causes;
  for (const rendering::Diagnostic& problem : forbidden.all())
    causes.push_back(fmt::format("{}: {}", problem.where(), problem.message()));
  comparison.refusal = unreconcilable(comparison, causes);
  return comparison;
}

Comparison compare_with_additions(const Common& common, const DiffOptions& options) {
  if (options.configs.size() != 1 || options.names.size() > 1 || local::is_folder(options.configs[0])) {
    throw std::runtime_error("--with goes with one config, as in `mcd-agent diff rendered.yaml --with mcs/`");
  }
  const auto& path = options.configs[0];
  const lint::Base base(
      local::parse_without_fetching(local::read_input(path), path, options.names.empty() ? "" : options.names[0]));
  Inputs inputs;
  local::read_paths(options.changes.with, inputs);
  const Selection selection = lint::choose_for_base(inputs, options.changes.pool, &base);
  auto comparison = compare_merged(common, options, {{&base.fragment}, base.config}, {selection, &base}, inputs);
  if (selection.empty() && comparison.errors.empty()) {
    throw std::runtime_error(local::describe_empty_pool(options.changes.pool, pools_of(inputs)));
  }
  comparison.hints.emplace_back(
      "--with only adds and overrides, so it cannot see a MachineConfig, entry or kernel argument that was removed; "
      "`mcd-agent diff OLD_DIR NEW_DIR --pool NAME` can");
  return comparison;
}

void read_side(const std::string& path, Inputs& inputs) {
  local::read_paths({path}, inputs);
  if (inputs.fragments.empty() || !select_all(inputs).empty()) return;
  throw std::runtime_error(
      fmt::format("{0} holds only a rendered config; merge MachineConfigs over it with `mcd-agent diff {0} --with "
                  "PATH`, or compare "
                  "it with another without --pool",
                  local::name_of_input(path)));
}

// A cluster never rendered a config that has an error, and the change that mends one must be able to pass.
Selection without_errors(Selection selection, const Inputs& inputs) {
  std::set<const rendering::Origin*> faulty;
  for (const rendering::Diagnostic& problem : lint::problems_of(inputs, selection)) {
    if (!problem.stops_comparison()) continue;
    log::warn(fmt::format("{}: {}; the old side is taken without it", problem.where(), problem.message()));
    if (problem.origin != nullptr) faulty.insert(&problem.origin->whole());
  }
  std::erase_if(selection, [&](const auto* fragment) { return faulty.contains(&fragment->origin); });
  return selection;
}

Comparison compare_sets(const Common& common, const DiffOptions& options) {
  Inputs old;
  Inputs now;
  read_side(options.configs[0], old);
  read_side(options.configs[1], now);
  auto pools = pools_of(old);
  pools.merge(pools_of(now));
  if (options.changes.pool.empty() && pools.size() > 1) {
    throw std::runtime_error(fmt::format("the MachineConfigs are of several pools ({}); choose with --pool NAME",
                                         text::joined({pools.begin(), pools.end()}, ", ")));
  }
  const std::string pool = options.changes.pool.empty() && !pools.empty() ? *pools.begin() : options.changes.pool;
  const Selection was = pool.empty() ? select_all(old) : select_pool(old, pool);
  const Selection is = pool.empty() ? select_all(now) : lint::choose_pool(now, pool);
  const auto before = lint::merge_and_check({.selection = without_errors(was, old), .pool = pool}, old.problems);
  auto comparison = compare_merged(common, options, before, {.selection = is, .pool = pool}, now);
  // A gate may ask about each of the cluster's own pools, whether or not the folder has anything for it yet.
  const bool is_known = (pool == "master" || pool == "worker") && !pools.empty();
  if (was.empty() && is.empty() && !is_known && comparison.errors.empty()) {
    throw std::runtime_error(local::describe_empty_pool(pool, pools));
  }
  // What was removed is no longer there to be named among the new side's notes.
  for (const rendering::Diagnostic& problem : old.problems.all()) {
    const auto is_same = [&](const rendering::Diagnostic& other) { return other.message() == problem.message(); };
    if (problem.rule == rendering::Rule::note && std::ranges::none_of(now.problems.all(), is_same)) {
      log::info(fmt::format("{}: {}", problem.where(), problem.message()));
    }
  }
  return comparison;
}

}  // namespace

Comparison read_comparison(const Common& common, const DiffOptions& options) {
  local::refuse_input_twice({options.configs, options.changes.with, {common.config, options.changes.policy}});
  if (!options.changes.with.empty()) return compare_with_additions(common, options);
  if (options.names.size() > 2) throw std::runtime_error("give --name at most twice: for the old config, and the new");
  if (options.configs.size() != 2 && options.names.size() != 2) {
    throw std::runtime_error("give two configs, two folders, one List and --name twice, or one config and --with");
  }
  const bool are_sets = !options.changes.pool.empty() || std::ranges::any_of(options.configs, local::is_folder);
  if (are_sets && !options.names.empty()) {
    throw std::runtime_error("--name picks a config from a file, and does not go with a folder or --pool");
  }
  return are_sets ? compare_sets(common, options) : compare_whole(common, options);
}

}  // namespace mcd::cli
