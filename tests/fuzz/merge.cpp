#include <nlohmann/json.hpp>

#include "daemon/lint/lint.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/sources.hpp"
#include "rendering/fragments/yaml_writer.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd;

static bool has_errors(const rendering::Diagnostics& problems) {
  for (const auto& problem : problems.all()) require_printable(problem.message());
  return std::ranges::any_of(problems.all(), &rendering::Diagnostic::is_error);
}

void fuzz(std::string_view input) {
  fragments::Inputs inputs;
  try {
    read_inputs({{"input", std::string(input), true}}, inputs);
    lint::check_all(inputs, "", nullptr, {});
  } catch (const rendering::ConfigError& error) {
    return require_printable(error.what());
  }
  const auto selection = select_all(inputs);
  const auto merged = lint::merge_and_check({.selection = selection}, inputs.problems);
  fragments::sources_of_changes({}, merged.selection);
  if (has_errors(inputs.problems)) return;

  const auto object = rendering::parse_document(merged.config->json, "merged");
  require(rendering::parse_document(fragments::yaml_text(object), "yaml") == object,
          "the YAML says what the JSON says");
  const lint::Base base(plan::parse_config(merged.config->json, "merged"));
  require(base.config->refusals.empty() && base.config->wrong_hashes.empty(), "a node takes what has no errors");

  rendering::Diagnostics problems;
  const auto again = lint::merge_and_check({.selection = selection, .base = &base}, problems);
  require(again.config->os == base.config->os && again.config->units == base.config->units &&
              again.config->core == base.config->core,
          "merging the same configs again changes nothing");
  has_errors(problems);
}
