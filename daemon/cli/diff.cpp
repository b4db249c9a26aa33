#include <fmt/core.h>

#include "daemon/cli/comparison.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/diff/config_difference.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/delta.hpp"

namespace mcd::cli {
namespace {

using diff::ConfigDifference;
using nlohmann::json;
using ActionType = rendering::Action::Type;

std::string change_of(const diff::FieldDifference& field) {
  if (!field.before || !field.after) return "the values are withheld; --show-secrets shows them";
  std::vector<std::string> parts;
  if (!field.added.empty()) parts.push_back("added " + text::joined(field.added, " "));
  if (!field.removed.empty()) parts.push_back("removed " + text::joined(field.removed, " "));
  if (!parts.empty()) return text::joined(parts, "; ");
  const auto spelled = [](const std::string& value) { return value.empty() ? "unset" : text::quoted(value); };
  return fmt::format("from {} to {}", spelled(*field.before), spelled(*field.after));
}

struct DiffReport {
  const ConfigDifference& difference;
  const Comparison& comparison;
  bool is_brief;
};

void print_text(const DiffReport& report) {
  const auto& [difference, comparison, is_brief] = report;
  if (!comparison.errors.empty()) return;
  const auto& from = comparison.from->name;
  const auto& to = comparison.to->name;
  const auto& sources = comparison.sources;
  const bool is_complete = difference.gaps.empty();
  if (difference.is_empty() && is_complete) {
    print_line(fmt::format("no change from {} to {}", from, to), Colour::green);
  } else if (difference.is_empty()) {
    print_line(fmt::format("from {} to {}, nothing changes in what could be compared", from, to), Colour::bold);
  } else {
    print_line(fmt::format("from {} to {}, {} and {} change", from, to, counted(difference.paths.size(), "path"),
                           counted(difference.fields.size(), "setting")),
               Colour::bold);
  }
  (is_brief ? print_difference_counts : print_differences)(difference.paths, sources);
  for (const auto& field : difference.fields) {
    print_line(fmt::format("changed {}{}{}", field.field, is_brief ? "" : ": " + change_of(field),
                           describe_sources(sources, field.field)),
               Colour::yellow);
  }
  print_gaps(difference.gaps);
  print_actions(is_complete ? "a node would then need:" : "a node would then need at least:", difference.actions,
                sources);
  if (is_complete && !difference.is_empty() && difference.actions.empty() && difference.refusal.empty()) {
    print_line("a node would need no reload, restart, drain or reboot", Colour::green);
  }
  if (is_complete) print_advice(difference.actions, comparison.policy);
  for (const auto& hint : difference.hints) print_line("hint: " + hint, Colour::cyan);
}

json json_of(const DiffReport& report) {
  const auto& [difference, comparison, is_brief] = report;
  json fields = json::array();
  for (const auto& field : difference.fields) {
    fields.push_back({{"field", field.field},
                      {"from", text_json(field.before.value_or(""))},
                      {"to", text_json(field.after.value_or(""))},
                      {"withheld", !field.before}});
  }
  json result{{"from", comparison.from->name},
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

}  // namespace

ExitCode run_diff(const Common& common, const DiffOptions& options) {
  const Comparison comparison = read_comparison(common, options);
  ConfigDifference difference{.refusal = comparison.errors};
  if (comparison.errors.empty()) {
    difference =
        diff::compare_configs(comparison.from, comparison.to, comparison.policy, secrets_of(options.show_secrets));
    difference.hints.insert(difference.hints.end(), comparison.hints.begin(), comparison.hints.end());
    if (!comparison.refusal.empty()) {
      difference.refusal = comparison.refusal;
      difference.actions.clear();
    }
  }
  print(common, DiffReport{difference, comparison, options.stat});
  if (!difference.refusal.empty()) throw std::runtime_error(difference.refusal);
  if (!options.fail_on.empty()) refuse_to_guess(difference, comparison, options.fail_on);
  return fails(difference, options.fail_on) ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
