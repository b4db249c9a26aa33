#include "rendering/changes.hpp"
#include "rendering/error.hpp"
#include "rendering/machine_config.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

void fuzz(std::string_view input) {
  MachineConfig config;
  try {
    config = parse_machine_config(input, "input");
  } catch (const ConfigError& error) {
    return require_printable(error.what());
  }
  for (const auto* messages : {&config.warnings, &config.refusals, &config.wrong_hashes}) {
    for (const std::string& message : *messages) require_printable(message);
  }
  for (const File& file : config.files) {
    require(file.path.starts_with('/') && (file.path + '/').find("/../") == std::string::npos,
            "paths stay in the root");
  }
  const MachineConfig stored = parse_machine_config(config.json, "currentconfig");
  require(stored.json == config.json && stored.name == config.name && stored.os == config.os &&
              stored.provisioning == config.provisioning && stored.refusals == config.refusals &&
              changes_between(config, stored).empty(),
          "the stored form is the same config");
}
