// The commands that read a set of MachineConfigs: `render` and `lint`.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/folders.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/problem_output.hpp"
#include "daemon/lint/lint.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/yaml_writer.hpp"

namespace mcd::cli {

ExitCode run_render(const Options& options) {
  refuse_input_twice(options);
  fragments::Inputs inputs;
  read_paths(options.operands, inputs);
  const auto selection = lint::choose_pool(inputs, options.pool);
  const auto merged = lint::merge_and_check({.selection = selection, .pool = options.pool}, inputs.problems);
  // The controller renders what only a node would refuse.
  const auto refusal = log_problems(lint::problems_of(inputs, selection), [](const rendering::Diagnostic& problem) {
    return problem.stops_comparison() && problem.rule != rendering::Rule::node;
  });
  if (!refusal.empty()) throw std::runtime_error(refusal);
  if (selection.empty()) throw std::runtime_error(describe_empty_pool(options.pool, pools_of(inputs)));
  const auto object = rendering::parse_document(merged.config->json, merged.config->source);
  print_bytes(options.wants_json() ? json_text(object) : fragments::yaml_text(object));
  return exit_ok;
}

ExitCode run_lint(const Options& options) {
  refuse_input_twice(options);
  fragments::Inputs inputs;
  read_paths(options.operands, inputs);
  if (inputs.fragments.empty() && inputs.pools.empty() && !inputs.policy && inputs.problems.all().empty()) {
    throw std::runtime_error("found no MachineConfig in " + text::joined(options.operands, ", "));
  }
  std::optional<lint::Base> base;
  if (!options.base.empty()) base.emplace(parse_without_fetching(read_input(options.base), options.base, options.name));
  const auto policy = base ? read_policy(options, &inputs) : rendering::DisruptionPolicy();
  lint::check_all(inputs, options.pool, base ? &*base : nullptr, policy.storage_overrides);

  auto problems = inputs.problems.all();
  if (!options.pool.empty()) {
    const auto selection = select_pool(inputs, options.pool);
    problems = lint::problems_of(inputs, selection);
    if (selection.empty() && std::ranges::none_of(problems, &rendering::Diagnostic::is_error)) {
      throw std::runtime_error(describe_empty_pool(options.pool, pools_of(inputs)));
    }
  }
  sort_problems(problems);
  const std::size_t errors = std::ranges::count_if(problems, &rendering::Diagnostic::is_error);
  const std::size_t warnings = std::ranges::count_if(
      problems, [](const rendering::Diagnostic& problem) { return problem.severity == rendering::Severity::warning; });

  if (options.output == "sarif") {
    print_json(problems_sarif(problems));
  } else if (options.wants_json()) {
    print_json({{"configs", inputs.fragments.size()},
                {"errors", errors},
                {"warnings", warnings},
                {"problems", problems_json(problems)}});
  } else {
    print_problems(problems);
    print_line(fmt::format("{}: {}, {}", counted(inputs.fragments.size(), "config"), counted(errors, "error"),
                           counted(warnings, "warning")),
               errors + warnings == 0 ? Colour::green : Colour::bold);
  }
  return errors > 0 || (options.strict && warnings > 0) ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
