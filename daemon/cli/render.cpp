
#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/lint/lint.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/yaml_writer.hpp"

namespace mcd::cli {

ExitCode run_render(const Common& common, const RenderOptions& options) {
  local::refuse_input_twice({options.paths});
  fragments::Inputs inputs;
  local::read_paths(options.paths, inputs);
  const auto selection = lint::choose_pool(inputs, options.pool);
  const auto merged = lint::merge_and_check({.selection = selection, .pool = options.pool}, inputs.problems);
  // The controller renders what only a node would refuse.
  const auto refusal =
      lint::log_problems(lint::problems_of(inputs, selection), [](const rendering::Diagnostic& problem) {
        return problem.stops_comparison() && problem.rule != rendering::Rule::node;
      });
  if (!refusal.empty()) throw std::runtime_error(refusal);
  if (selection.empty()) throw std::runtime_error(local::describe_empty_pool(options.pool, pools_of(inputs)));
  const auto object = rendering::parse_document(merged.config->json, merged.config->source);
  print_bytes(common.wants_json() ? json_text(object) : fragments::yaml_text(object));
  return exit_ok;
}

}  // namespace mcd::cli
