#include <algorithm>

#include "rendering/delta.hpp"
#include "rendering/error.hpp"
#include "rendering/machine_config.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

static void salvage(std::string_view input) {
  std::vector<std::string> errors;
  try {
    salvage_machine_config(input, "input", errors);
  } catch (const ConfigError& error) {
    errors.emplace_back(error.what());
  }
  require(!errors.empty(), "what cannot be parsed has an error to list");
  for (const std::string& error : errors) require_printable(error);
}

void fuzz(std::string_view input) {
  MachineConfig config;
  try {
    config = parse_machine_config(input, "input", {.is_new = true});
  } catch (const ConfigError& error) {
    require_printable(error.what());
    return salvage(input);
  }
  for (const std::string& warning : config.warnings) require_printable(warning);
  for (const auto* objections : {&config.refusals, &config.wrong_hashes}) {
    for (const Diagnostic& objection : *objections) require_printable(objection.text());
  }
  for (const File& file : config.files) {
    require(file.path.starts_with('/') && (file.path + '/').find("/../") == std::string::npos,
            "paths stay in the root");
  }
  const MachineConfig stored = parse_machine_config(config.json, "currentconfig");
  require(stored.json == config.json && stored.name == config.name && stored.os == config.os &&
              stored.provisioning == config.provisioning &&
              std::ranges::equal(stored.refusals, config.refusals, {}, &Diagnostic::cause, &Diagnostic::cause) &&
              changes_between(config, stored).empty(),
          "the stored form is the same config");
}
