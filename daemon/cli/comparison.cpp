#include "daemon/cli/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/cli/other_policies.hpp"
#include "daemon/lint/lint.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/clusters.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/sources/local/revision.hpp"
#include "daemon/sources/local/scope.hpp"
#include "daemon/sources/local/unit_checks.hpp"
#include "rendering/content_checks.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/generator_checks.hpp"
#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/masks.hpp"
#include "rendering/fragments/pool_checks.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/streams.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/whole_config.hpp"
#include "rendering/words.hpp"

namespace mcd::cli {
namespace {

using fragments::Inputs;
using rendering::Selection;
using Origins = std::set<const rendering::Origin*>;

std::string unreconcilable(const Comparison& comparison, const std::vector<std::string>& causes) {
  if (causes.empty()) return "";
  return fmt::format("can't reconcile config {} with {}: {}", comparison.from->name, comparison.to->name,
                     text::joined(causes, "; "));
}

using Texts = std::pair<std::string, std::string>;

std::pair<plan::Config, plan::Config> parse_both(const DiffOptions& options, const Texts& texts) {
  const auto& paths = options.configs;
  const auto& names = options.names;
  const auto& [old_bytes, new_bytes] = texts;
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

Comparison compare_whole(const Common& common, const DiffOptions& options, const Texts& texts) {
  auto [from, to] = parse_both(options, texts);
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
  for (const auto& [path, fault] : rendering::faults_brought(*comparison.from, *comparison.to)) {
    const auto said = fmt::format("{} {}", text::quoted(path), fault);
    comparison.hints.push_back(said);
    if (!options.fail_on.empty() && !options.changes.force && comparison.refusal.empty())
      comparison.refusal = fmt::format("{}: {}; correct it, or pass --force", comparison.to->source, said);
  }
  return comparison;
}

Comparison compare_merged(const Common& common, const DiffOptions& options, const lint::Merged& before,
                          const lint::MergeRequest& request, Inputs& inputs, const Origins& excused = {}) {
  const auto after = lint::merge_and_check(request, inputs.problems);
  Comparison comparison{before.config, after.config, local::read_policy(common.root, options.changes.policy, &inputs),
                        fragments::sources_of_changes(before.selection, after.selection)};
  auto problems = lint::problems_of(inputs, request.selection);
  std::erase_if(problems, [&](const auto& problem) {
    return problem.origin != nullptr && excused.contains(&problem.origin->whole());
  });
  lint::drop_silenced(problems, inputs);
  const auto brought = rendering::faults_brought(*before.config, *after.config);
  for (auto& problem : problems) {
    if (brought.contains(problem.stops_node)) problem.severity = rendering::Severity::error;
  }
  comparison.errors = lint::log_problems(
      std::move(problems), [](const rendering::Diagnostic& problem) { return problem.stops_comparison(); });
  rendering::Diagnostics forbidden;
  lint::check_reconcilable(before, after, comparison.policy.storage_overrides, rendering::Rule::reconcile, forbidden);
  std::vector<std::string> causes;
  for (const rendering::Diagnostic& problem : forbidden.all())
    causes.push_back(fmt::format("{}: {}", problem.where(), problem.message()));
  comparison.refusal = unreconcilable(comparison, causes);
  return comparison;
}

Comparisons compare_with_additions(const Common& common, const DiffOptions& options) {
  if (options.configs.size() != 1 || options.names.size() > 1 || local::is_folder(options.configs[0])) {
    throw std::runtime_error("--with goes with one config, as in `mcd-agent diff rendered.yaml --with mcs/`");
  }
  const auto& path = options.configs[0];
  const lint::Base base(
      local::parse_without_fetching(local::read_input(path), path, options.names.empty() ? "" : options.names[0]));
  Inputs inputs;
  local::with_the_cluster_in(options.changes.with, [&](Inputs& read) { inputs = std::move(read); });
  const Selection selection = lint::choose_for_base(inputs, options.changes.pool, &base);
  auto comparison = compare_merged(common, options, {{&base.fragment}, base.config}, {selection, &base}, inputs);
  if (selection.empty() && comparison.errors.empty()) {
    throw std::runtime_error(local::describe_empty_pool(options.changes.pool, pools_of(inputs)));
  }
  comparison.hints.emplace_back(
      "--with only adds and overrides, so it cannot see a MachineConfig, entry or kernel argument that was removed; "
      "`mcd-agent diff OLD_DIR NEW_DIR` can");
  Comparisons compared{{std::move(comparison)}, fragments::differing({}, inputs.unread)};
  for (const auto& each : inputs.generators) {
    compared.unread.push_back(
        {each.file, each.line,
         fmt::format("the rendered config does not tell whether this {} has changed", each.object["kind"].text)});
  }
  if (!options.fail_on.empty() && !options.changes.force)
    compared.unread.push_back({local::name_of_input(path), 0,
                               "may have what the MachineConfigs no longer do; compare with their old state, as "
                               "--against does, or pass --force if nothing was removed"});
  return compared;
}

void refuse_only_rendered(const std::string& path, const Inputs& inputs) {
  if (inputs.fragments.empty() || inputs.may_hold_templates || !select_all(inputs).empty()) return;
  throw std::runtime_error(
      fmt::format("{0} holds only a rendered config; merge MachineConfigs over it with `mcd-agent diff {0} --with "
                  "PATH`, or compare it with another without --pool",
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

// A repository may keep a broken example, and a change that leaves it alone is not to blame for it.
Origins broken_and_unchanged(const Inputs& old, const Inputs& now) {
  std::set<std::string> broken;
  for (const auto& problem : old.problems.all()) {
    const auto name = problem.origin != nullptr && problem.stops_comparison() ? problem.origin->whole().config : "";
    if (old.texts.contains(name) && now.texts.contains(name) && old.texts.at(name) == now.texts.at(name))
      broken.insert(name);
  }
  Origins origins;
  for (const auto& fragment : now.fragments) {
    if (broken.contains(fragment.origin.config)) origins.insert(&fragment.origin);
  }
  return origins;
}

Comparison compare_pool(const Common& common, const DiffOptions& options, Inputs& old, Inputs& now,
                        const std::string& pool) {
  const auto selection = [&](Inputs& side, const Inputs& other) {
    if (pool.empty()) return select_all(side);
    const std::string own = has_pool(side, other, pool) ? pool : "worker";
    return &side == &now && !options.changes.pool.empty() ? lint::choose_pool(now, own) : select_pool(side, own);
  };
  const auto excused = broken_and_unchanged(old, now);
  const auto is_excused = [&](const rendering::Fragment* fragment) {
    return std::ranges::count(excused, fragment->origin.config, &rendering::Origin::config) > 0;
  };
  auto was = without_errors(selection(old, now), old);
  auto is = selection(now, old);
  std::erase_if(was, is_excused);
  std::erase_if(is, is_excused);
  const auto before = lint::merge_and_check({.selection = was, .pool = pool}, old.problems);
  auto comparison = compare_merged(common, options, before, {.selection = is, .pool = pool}, now, excused);
  auto [changes, sources, hints] = generated_changes(old, now, pool);
  for (auto& [subject, own] : sources) std::ranges::move(own, std::back_inserter(comparison.sources[subject]));
  comparison.generated = std::move(changes);
  comparison.hints.insert(comparison.hints.end(), hints.begin(), hints.end());
  comparison.pool = pool;
  return comparison;
}

// A file or an object that was refused before too, and is the same, is no part of the change.
void excuse_faulty_files(const Inputs& old, Inputs& now) {
  if (now.faulty_files.empty()) return;
  rendering::Diagnostics others;
  for (const auto& problem : now.problems.all()) {
    const auto was = old.faulty_files.find(problem.file);
    const auto is = now.faulty_files.find(problem.file);
    const auto says_it = [&](const auto& each) { return each.file == problem.file && each.cause == problem.cause; };
    const bool is_known = was != old.faulty_files.end() && is != now.faulty_files.end() && was->second == is->second &&
                          problem.origin == nullptr && std::ranges::any_of(old.problems.all(), says_it);
    if (!is_known) others.add(problem);
  }
  now.problems = std::move(others);
}

// Where butane could not be run on a source, only its change shows that its output may be out of date.
void add_stale_outputs(const Inputs& old, const Inputs& now, std::vector<fragments::Unread>& unread) {
  for (const auto& [name, is] : now.butane_pairs) {
    const auto was = old.butane_pairs.find(name);
    if (was == old.butane_pairs.end() || was->second.source == is.source || was->second.output != is.output) continue;
    unread.push_back(
        {is.file, 0, "has changed, and its output among these files has not; run butane again, or put it on the PATH"});
  }
}

// No pool takes it, unless one outside the inputs selects it by another label.
std::vector<fragments::Unread> unread_of(const Inputs& inputs) {
  auto unread = inputs.unread;
  std::set<const rendering::Fragment*> selected;
  for (const auto& pool : pools_of(inputs))
    std::ranges::copy(select_pool(inputs, pool), std::inserter(selected, selected.end()));
  for (const auto& each : inputs.fragments) {
    if (selected.empty() || selected.contains(&each) || each.is_rendered() || each.labels.empty()) continue;
    unread.push_back({each.origin.file, each.line, "is selected by no pool among the inputs", json_text_of(each.spec)});
  }
  return unread;
}

void compare_cluster(const Common& common, const DiffOptions& options, const std::string& cluster, Inputs& old,
                     Inputs& now, Comparisons& compared) {
  refuse_only_rendered(options.configs.front(), old);
  refuse_only_rendered(options.configs.back(), now);
  std::ranges::move(differing(unread_of(old), unread_of(now)), std::back_inserter(compared.unread));
  std::ranges::move(masked_changes(old, now), std::back_inserter(compared.unread));
  if (options.changes.policy.empty() && may_lack_policy(old, now)) {
    log::warn(
        fmt::format("{}: the disruption policy is not used, since a cluster may get the change without it; if none "
                    "does, pass it as --policy",
                    text::printable(now.policy_file)));
    now.policy.reset();
  }
  excuse_faulty_files(old, now);
  add_stale_outputs(old, now, compared.unread);
  check_pools(now);
  check_generators(now, old);
  local::verify_units(now, old);
  std::set<std::string> pools;
  for (const Inputs* side : {&old, &now}) {
    pools.merge(pools_of(*side));
    pools.merge(pools_of_generators(*side));
  }
  const std::string& wanted = options.changes.pool;
  const bool has_error = std::ranges::any_of(now.problems.all(), &rendering::Diagnostic::stops_comparison);
  // A gate may ask about each of the cluster's own pools, whether or not the folder has anything for it yet.
  const bool is_known =
      (wanted == "master" || wanted == "worker")
          ? !pools.empty()
          : pools.contains(wanted) || !select_pool(old, wanted).empty() || !select_pool(now, wanted).empty();
  const bool is_empty =
      wanted.empty() ? pools.empty() && select_all(old).empty() && select_all(now).empty() : !is_known;
  if (is_empty && !has_error) {
    if (now.may_hold_templates || !compared.unread.empty() || !now.unread.empty() || (wanted.empty() && now.policy))
      return;
    throw std::runtime_error(local::describe_empty_pool(wanted, pools));
  }
  if (!wanted.empty() || pools.empty()) pools = {wanted};
  for (const auto& pool : pools) {
    compared.pools.push_back(compare_pool(common, options, old, now, pool));
    compared.pools.back().cluster = cluster;
  }
}

// A cluster need not have every pool, so a misspelt one would pass in each.
void refuse_unknown_pool(const std::string& pool, const local::Sides& sides) {
  const local::Repository& before = sides.before.repository();
  const local::Repository& after = sides.after.repository();
  if (pool.empty() || pool == "master" || pool == "worker" || !(before.has_structure() || after.has_structure()))
    return;
  for (const local::Repository* side : {&before, &after}) {
    const auto mentions_it = [&](const std::string& key) {
      return rendering::contains(side->file(key).bytes, pool) && (sides.scope.has(key) || side->may_change_nodes(key));
    };
    if (side->has_any_file(mentions_it)) return;
  }
  throw std::runtime_error(local::describe_empty_pool(pool, {}));
}

// Where the two sides are two folders, a file that differs has a name in each.
void drop_old_names(const std::string& old_top, const std::string& top, std::vector<fragments::Unread>& unread) {
  std::set<std::string> all;
  for (const auto& each : unread) all.insert(local::key_in(".", each.file) + each.cause);
  std::erase_if(unread, [&](const fragments::Unread& each) {
    const auto file = local::key_in(".", each.file);
    return old_top != top && (file + '/').starts_with(old_top + '/') &&
           all.contains(local::key_in(top, "." + file.substr(old_top.size())) + each.cause);
  });
}

// A pool may reach a cluster by another way than its MachineConfigs do.
std::optional<fragments::Pool> declaration_of(const std::string& pool, const local::Repository& repository) {
  if (pool.empty() || pool == "master" || pool == "worker") return std::nullopt;
  for (const auto& file : repository.files_with("machineConfigSelector")) {
    Inputs inputs{.may_hold_templates = true};
    read_inputs({file}, inputs);
    const auto found = std::ranges::find(inputs.pools, pool, &fragments::Pool::name);
    if (found != inputs.pools.end()) return *found;
  }
  return std::nullopt;
}

Comparisons compare_clusters(const Common& common, const DiffOptions& options, const local::Repository& before,
                             const local::Repository& after) {
  const std::string& pool = options.changes.pool;
  local::Sides sides(before, after);
  const auto declared = declaration_of(pool, after);
  refuse_unknown_pool(pool, sides);
  Comparisons compared;
  OtherPolicies others(after);
  for_each_changed_cluster(sides, [&](const std::string& name, Inputs& old, Inputs& now) {
    if (declared && !pools_of(old).contains(pool) && !pools_of(now).contains(pool)) {
      for (Inputs* side : {&old, &now}) side->pools.push_back(*declared);
    }
    auto next = compared.pools.size();
    compare_cluster(common, options, name, old, now, compared);
    if (now.policy || !options.changes.policy.empty()) return;
    for (; next < compared.pools.size(); ++next) others.weigh(compared.pools[next], compared.unread);
  });
  // The path's own cluster needs a name only beside others.
  if (after.focus() != "." &&
      std::ranges::count(compared.pools, after.focus(), &Comparison::cluster) == std::ssize(compared.pools)) {
    for (Comparison& each : compared.pools) each.cluster.clear();
  }
  std::ranges::move(changed_outside_clusters(sides), std::back_inserter(compared.unread));
  // One overlay that cannot be built leaves several questions open.
  compared.unread = fragments::each_once(std::move(compared.unread));
  drop_old_names(local::key_in(".", before.name_of(".")), local::key_in(".", after.name_of(".")), compared.unread);
  return compared;
}

Comparisons compare_repositories(const Common& common, const DiffOptions& options, const local::Repository& before,
                                 const local::Repository& after) {
  // A revision always comes with its whole checkout.
  const bool are_given = options.against.empty();
  const bool names_more = are_given && (names_more_of_its_checkout(before) || names_more_of_its_checkout(after));
  const std::string& from_top = after.deliveries().from_top();
  // Two plain folders or files are each all of one cluster.
  const bool are_plain = are_given && !before.has_structure() && !after.has_structure() && !names_more;
  if (from_top != "." && from_top == before.deliveries().from_top() && !are_plain) {
    const auto old = before.checkout();
    const auto now = after.checkout();
    if (!is_about_whole_config(before, old) && !is_about_whole_config(after, now))
      return compare_clusters(common, options, old, now);
  }
  auto compared = compare_clusters(common, options, before, after);
  // An output is judged by what it holds, wherever it is saved.
  if (names_more && local::is_folder(after.path_of(".")))
    compared.unread.push_back({after.name_of("."), 0,
                               "or the old side uses more of its checkout, and the two lie at different paths; use "
                               "--against, or two checkouts"});
  return compared;
}

Comparisons compare_with_revision(const Common& common, const DiffOptions& options) {
  if (options.configs.size() != 1 || options.configs[0] == "-" || !options.names.empty() ||
      !options.changes.with.empty())
    throw std::runtime_error("--against goes with one path in a git checkout, as in `mcd-agent diff --against main .`");
  const auto& path = options.configs[0];
  using Role = local::Repository::Role;
  const local::ScratchFolder scratch;
  auto revision = local::check_out(options.against, path, scratch);
  const local::Repository after(path, path, Role::work_tree, std::move(revision.ignored));
  return compare_repositories(common, options, {revision.path, path, Role::revision, std::move(revision.shared)},
                              after);
}

}  // namespace

Comparisons read_comparisons(const Common& common, const DiffOptions& options) {
  local::refuse_input_twice({options.configs, options.changes.with, {common.config, options.changes.policy}});
  if (!options.against.empty()) return compare_with_revision(common, options);
  if (!options.changes.with.empty()) return compare_with_additions(common, options);
  if (options.names.size() > 2) throw std::runtime_error("give --name at most twice: for the old config, and the new");
  if (options.configs.size() != 2 && options.names.size() != 2) {
    throw std::runtime_error("give two configs, two folders, one List and --name twice, or one config and --with");
  }
  const bool are_sets = !options.changes.pool.empty() || std::ranges::any_of(options.configs, local::is_folder);
  if (are_sets && !options.names.empty()) {
    throw std::runtime_error("--name picks a config from a file, and does not go with a folder or --pool");
  }
  const auto& paths = options.configs;
  const auto read = [](const std::string& path, const std::string& other) {
    return local::Repository(path, path, local::Repository::Role::given, local::checkout_within(path, other));
  };
  if (are_sets) {
    const auto before = read(paths[0], paths[1]);
    return compare_repositories(common, options, before, read(paths[1], paths[0]));
  }
  // Standard input can be read only once, and one List may hold both configs.
  Texts texts{rendering::as_utf8(local::read_input(paths.front())), ""};
  texts.second = paths.size() == 1 ? texts.first : rendering::as_utf8(local::read_input(paths.back()));
  using fragments::Pairing;
  const auto pairing = options.names.empty() ? fragments::pairing_of(texts.first, texts.second) : Pairing::configs;
  if (pairing == Pairing::configs) return {{compare_whole(common, options, texts)}};
  if (pairing == Pairing::configs_and_more) {
    return {{compare_whole(common, options, texts)},
            {{local::name_of_input(paths[1]), 0,
              "differs in a role or another object too; pass --pool, or --name to compare only the config"}}};
  }
  return compare_clusters(common, options,
                          local::Repository({local::name_of_input(paths[0]), std::move(texts.first), true}),
                          local::Repository({local::name_of_input(paths[1]), std::move(texts.second), true}));
}

}  // namespace mcd::cli
