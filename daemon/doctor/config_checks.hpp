#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/doctor/survey.hpp"

namespace mcd::doctor {

// A config that the caller names, as far as it can be read.
struct Candidate {
  plan::Config config;              // Without its faulty entries; null when the text is no config.
  std::vector<std::string> errors;  // Any one of them makes the agent refuse the whole.
};

Candidate read_candidate(std::string_view bytes, const std::string& source, std::string_view name = {});

// Adds all that the agent would object to in the config that `survey` validated against. It is an error when it would
// stop this node, and a warning when the node's current config has it too and so the node can live with it.
void check_candidate(const host::Machine& machine, const Candidate& candidate, Survey& survey);

}  // namespace mcd::doctor
