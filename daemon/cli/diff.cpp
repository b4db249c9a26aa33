#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>
#include <cctype>

#include "daemon/cli/comparison.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/diff/config_difference.hpp"
#include "daemon/lint/upstream.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "rendering/delta.hpp"

namespace mcd::cli {
namespace {

using diff::ConfigDifference;
using nlohmann::json;
using ActionType = rendering::Action::Type;

using Actions = std::vector<rendering::Action>;

struct PoolReport {
  const Comparison& comparison;
  ConfigDifference difference;
  std::optional<Actions> upstreams;  // What machine-config-daemon would do, where that was asked.

  bool changes_nothing() const { return difference.is_empty() && comparison.generated.empty(); }
  bool upstream_does_more() const {
    return upstreams &&
           (weight_of(*upstreams) > weight_of(difference.actions) || (changes_nothing() && !upstreams->empty()));
  }
};

struct DiffReport {
  std::vector<PoolReport> pools;
  const std::vector<fragments::Unread>& unread;
  bool is_brief;

  bool has_one_config() const { return pools.size() == 1 && pools.front().comparison.cluster.empty(); }
};

PoolReport report_on(const Comparison& comparison, const DiffOptions& options) {
  PoolReport report{comparison, {.refusal = comparison.errors}};
  if (!comparison.errors.empty()) return report;
  auto& difference = report.difference;
  difference =
      diff::compare_configs(comparison.from, comparison.to, comparison.policy, secrets_of(options.show_secrets));
  difference.hints.insert(difference.hints.end(), comparison.hints.begin(), comparison.hints.end());
  if (!comparison.refusal.empty()) difference.refusal = comparison.refusal;
  const auto generated = rendering::actions_for(comparison.generated, comparison.policy);
  if (!generated.empty()) difference.actions = rendering::merge_actions(difference.actions, generated);
  if (!difference.refusal.empty()) {
    difference.actions.clear();
  } else if (options.daemon != "mcd-agent" && (!options.fail_on.empty() || !comparison.pool.empty())) {
    report.upstreams = rendering::merge_actions(
        actions_for(lint::changes_to_upstream(*comparison.from, *comparison.to), comparison.policy), generated);
  }
  return report;
}

void print_pool(const PoolReport& report, bool is_brief, bool has_unread) {
  const auto& [comparison, difference, upstreams] = report;
  if (!comparison.errors.empty()) return;
  const auto& from = comparison.from->name;
  const auto& to = comparison.to->name;
  const auto& sources = comparison.sources;
  const bool is_complete = difference.gaps.empty();
  if (report.changes_nothing() && is_complete && !has_unread) {
    print_line(fmt::format("no change from {} to {}", from, to), Colour::green);
  } else if (report.changes_nothing()) {
    print_line(fmt::format("from {} to {}, nothing changes in what could be compared", from, to), Colour::bold);
  } else {
    const auto paths = static_cast<std::size_t>(
        std::ranges::count(comparison.generated, rendering::Change::Subject::path, &rendering::Change::subject));
    print_line(
        fmt::format("from {} to {}, {} and {} change", from, to, counted(difference.paths.size() + paths, "path"),
                    counted(difference.fields.size() + comparison.generated.size() - paths, "setting")),
        Colour::bold);
  }
  (is_brief ? print_difference_counts : print_differences)(difference.paths, sources);
  for (const auto& field : difference.fields) {
    print_line(fmt::format("changed {}{}{}", field.field,
                           is_brief ? "" : ": " + describe(field, "; --show-secrets shows them"),
                           describe_sources(sources, field.field)),
               Colour::yellow);
  }
  for (const auto& change : comparison.generated)
    print_line(
        fmt::format("changed {}, which OpenShift generates{}", change.name, describe_sources(sources, change.name)),
        Colour::yellow);
  print_gaps(difference.gaps);
  print_actions(is_complete ? "a node would then need:" : "a node would then need at least:", difference.actions,
                sources);
  if (is_complete && !report.changes_nothing() && difference.actions.empty() && difference.refusal.empty()) {
    print_line("a node would need no reload, restart, drain or reboot", Colour::green);
  }
  if (report.upstream_does_more()) print_actions("under machine-config-daemon it would need:", *upstreams, sources);
  if (is_complete && comparison.generated.empty()) print_advice(difference.actions, comparison.policy);
  for (const auto& hint : difference.hints) print_line("hint: " + hint, Colour::cyan);
}

std::string verdict_on(const PoolReport& report) {
  const auto needs = [](const Actions& actions) -> std::string {
    if (weight_of(actions) > 0) return weight_of(actions) == 2 ? "needs a reboot" : "needs a drain";
    return actions.empty() ? "changes, with no action" : "needs a reload or restart";
  };
  if (!report.difference.refusal.empty()) return "is refused";
  const auto ours = report.changes_nothing() ? "has no change" : needs(report.difference.actions);
  return report.upstream_does_more()
             ? fmt::format("{}, but {} under machine-config-daemon", ours, needs(*report.upstreams))
             : ours;
}

std::string title_of(const Comparison& comparison) {
  const auto pool = comparison.pool.empty() ? "the config" : "pool " + comparison.pool;
  return comparison.cluster.empty() ? pool : fmt::format("{}: {}", comparison.cluster, pool);
}

std::string place_of(const fragments::Unread& unread) {
  return unread.line == 0 ? unread.file : fmt::format("{}:{}", unread.file, unread.line);
}

void print_text(const DiffReport& report) {
  for (const auto& pool : report.pools) {
    if (!report.has_one_config())
      print_line(fmt::format("{} {}", title_of(pool.comparison), verdict_on(pool)), Colour::bold);
    if (report.has_one_config() || !pool.changes_nothing() || pool.upstream_does_more() ||
        !pool.difference.gaps.empty())
      print_pool(pool, report.is_brief, !report.unread.empty());
  }
  if (report.pools.empty() && report.unread.empty()) print_line("no change reaches a node", Colour::green);
  for (const auto& each : report.unread)
    print_line(fmt::format("not evaluated: {}: {}", place_of(each), each.cause), Colour::yellow);
}

// No character of a name is left that Markdown, HTML or a mention could use.
std::string as_code(const std::string& name) {
  std::string code = "<code>";
  for (const unsigned char letter : text::printable(name))
    code += std::isalnum(letter) != 0 || letter >= 0x80 || letter == ' ' || letter == '-'
                ? std::string(1, static_cast<char>(letter))
                : fmt::format("&#{};", static_cast<int>(letter));
  return code + "</code>";
}

// Each line in the fence begins with words of ours and has its line breaks escaped, so none can end the fence.
void print_markdown(const DiffReport& report) {
  print_line("### What this change does to the nodes");
  print_line("");
  for (const auto& pool : report.pools) {
    const auto& cluster = pool.comparison.cluster;
    print_line(fmt::format("- {}{} **{}**", cluster.empty() ? "" : as_code(cluster) + ", ",
                           pool.comparison.pool.empty() ? "the config" : "pool " + as_code(pool.comparison.pool),
                           verdict_on(pool)));
  }
  if (!report.unread.empty())
    print_line(fmt::format("- **Not evaluated:** {}", counted(report.unread.size(), "input")));
  if (report.pools.empty() && report.unread.empty()) return print_line("No change reaches a node.");
  print_bytes("\n```text\n");
  print_text({report.pools, report.unread, true});
  for (const auto& pool : report.pools) {
    if (!pool.difference.refusal.empty()) print_line("refused: " + pool.difference.refusal);
  }
  print_line("```");
}

json json_of(const PoolReport& report, bool is_brief) {
  const auto& [comparison, difference, upstreams] = report;
  json fields = json::array();
  for (const auto& field : difference.fields) fields.push_back(field_json(field));
  json generated = json::array();
  for (const auto& change : comparison.generated)
    generated.push_back({{change.name.starts_with('/') ? "path" : "field", change.name}});
  json result{{"cluster", text_json(comparison.cluster)},
              {"pool", text_json(comparison.pool)},
              {"generated", std::move(generated)},
              {"upstreamActions", upstreams ? plan::actions_json(*upstreams) : json()},
              {"from", comparison.from->name},
              {"to", comparison.to->name},
              {"paths", differences_json(difference.paths)},
              {"fields", std::move(fields)},
              {"actions", plan::actions_json(difference.actions)},
              {"drain", rendering::has_action(difference.actions, ActionType::drain)},
              {"reboot", rendering::has_action(difference.actions, ActionType::reboot)},
              {"refusal", text_json(difference.refusal)},
              {"advice", difference.gaps.empty() ? advice_json(difference.actions, comparison.policy) : json()},
              {"unchecked", gaps_json(difference.gaps)},
              {"hints", difference.hints}};
  add_sources(result, comparison.sources);
  if (!is_brief) return result;
  for (json& path : result["paths"]) path["diff"] = nullptr;
  return result;
}

json json_of(const DiffReport& report) {
  json pools = json::array();
  for (const auto& pool : report.pools) pools.push_back(json_of(pool, report.is_brief));
  json result = pools.size() == 1 ? pools[0] : json{{"drain", false}, {"reboot", false}, {"refusal", nullptr}};
  result["unchecked"] = json::array();
  for (const json& pool : pools) {
    for (const char* key : {"drain", "reboot", "refusal"}) {
      if (pool[key] != false && !pool[key].is_null()) result[key] = pool[key];
    }
    result["unchecked"].insert(result["unchecked"].end(), pool["unchecked"].begin(), pool["unchecked"].end());
  }
  for (const auto& each : report.unread) {
    result["unchecked"].push_back({{"path", ""},
                                   {"reason", "not-evaluated"},
                                   {"file", each.file},
                                   {"line", each.line == 0 ? json() : json(each.line)},
                                   {"message", each.cause}});
  }
  // A rendered config's differences can be large, and two whole configs have no pools.
  if (!report.has_one_config() || !report.pools[0].comparison.pool.empty()) result["pools"] = std::move(pools);
  return result;
}

bool fails(const ConfigDifference& difference, const std::string& on) {
  if (on == "reboot") return has_action(difference.actions, ActionType::reboot);
  return on == "drain" ? has_action(difference.actions, ActionType::drain) : !difference.is_empty();
}

// Whether the gate would fail if what was not seen had changed.
bool may_matter(const plan::Gap& gap, const Comparison& comparison, const std::string& on) {
  // What registries.conf needs depends on its text.
  if (gap.reason != plan::Gap::Reason::remote || gap.path.empty() || gap.path == rendering::registries_conf)
    return true;
  const auto actions = plan::actions_after({{rendering::Change::Subject::path, gap.path}}, comparison.policy);
  return fails({.paths = {{gap.path}}, .actions = actions}, on);
}

// A gate must not pass what it could not see, nor fail for what a config that it could not see may take back.
void refuse_to_guess(const ConfigDifference& difference, const Comparison& comparison, const std::string& on) {
  std::size_t redacted = 0;
  std::size_t remote = 0;
  for (const auto& gap : difference.gaps) {
    if (gap.path.empty()) {
      throw std::runtime_error(
          fmt::format("--fail-on {} cannot be decided, since `diff` does not fetch the configs that ignition.config "
                      "refers to; `mcd-agent plan` does",
                      on));
    }
    if (may_matter(gap, comparison, on)) ++(gap.reason == plan::Gap::Reason::remote ? remote : redacted);
  }
  if (fails(difference, on) || redacted + remote == 0) return;
  throw std::runtime_error(fmt::format("--fail-on {} cannot be decided, since the contents of {} are {}", on,
                                       counted(redacted > 0 ? redacted : remote, "path"),
                                       redacted > 0 ? "redacted" : "remote; `mcd-agent plan` fetches them"));
}

bool fails(const PoolReport& report, const DiffOptions& options) {
  const auto& on = options.fail_on;
  const bool is_about_disruption = on == "reboot" || on == "drain";
  if (!on.empty() && report.upstreams && fails(ConfigDifference{.actions = *report.upstreams}, on)) return true;
  if (is_about_disruption) return options.daemon != "machine-config-daemon" && fails(report.difference, on);
  return !report.changes_nothing();
}

void drop_trusted(const Paths& trusted, std::vector<fragments::Unread>& unread) {
  const auto whole = [](const std::string& path) {
    return local::key_in(".", boost::filesystem::absolute(path).relative_path().string());
  };
  for (const auto& path : trusted) {
    if (path.empty()) throw std::runtime_error("--trust needs a path");
    std::erase_if(unread,
                  [&](const fragments::Unread& each) { return local::is_within(whole(each.file), whole(path)); });
  }
}

}  // namespace

ExitCode run_diff(const Common& common, const DiffOptions& options) {
  Comparisons compared = read_comparisons(common, options);
  drop_trusted(options.trusted, compared.unread);
  DiffReport report{{}, compared.unread, options.stat};
  for (const auto& comparison : compared.pools) report.pools.push_back(report_on(comparison, options));
  common.output == "markdown" ? print_markdown(report) : print(common, report);
  for (const auto& pool : report.pools) {
    if (!pool.difference.refusal.empty()) throw std::runtime_error(pool.difference.refusal);
    if (!options.fail_on.empty()) refuse_to_guess(pool.difference, pool.comparison, options.fail_on);
  }
  if (std::ranges::any_of(report.pools, [&](const PoolReport& pool) { return fails(pool, options); }))
    return exit_differs;
  if (report.unread.empty()) return exit_ok;
  throw std::runtime_error(fmt::format("cannot decide, since {} not evaluated: {}: {}",
                                       report.unread.size() == 1 ? "an input was" : "some inputs were",
                                       place_of(report.unread.front()), report.unread.front().cause));
}

}  // namespace mcd::cli
