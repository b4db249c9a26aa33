
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/lint/lint.hpp"
#include "daemon/sources/local/clusters.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/yaml_writer.hpp"
#include "rendering/message.hpp"

namespace mcd::cli {

namespace {

void render(const Common& common, const RenderOptions& options, fragments::Inputs& inputs) {
  const auto selection = lint::choose_pool(inputs, options.pool);
  for (const auto& each : inputs.generators) {
    inputs.problems.add(
        rendering::Rule::note, each.file, each.line,
        fmt::format("{} {} is passed over, but it can change the rendered config too, and reboot nodes",
                    each.object["kind"].text, rendering::in_quotes(each.object["metadata"]["name"].text)));
  }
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
}

}  // namespace

ExitCode run_render(const Common& common, const RenderOptions& options) {
  local::refuse_input_twice({options.paths});
  local::with_the_cluster_in(options.paths, [&](fragments::Inputs& inputs) { render(common, options, inputs); });
  return exit_ok;
}

}  // namespace mcd::cli
