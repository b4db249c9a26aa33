#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "rendering/diagnostic.hpp"

namespace mcd::cli {

// By file and line.
void sort_problems(std::vector<rendering::Diagnostic>& problems);

// For a command other than lint: logs the problems for which `refuses` is false, an error among them as a warning, and
// returns the others as one message, which is empty when there are none.
std::string log_problems(std::vector<rendering::Diagnostic> problems, bool (*refuses)(const rendering::Diagnostic&));

void print_problems(const std::vector<rendering::Diagnostic>& problems);
nlohmann::json problems_json(const std::vector<rendering::Diagnostic>& problems);
nlohmann::json problems_sarif(const std::vector<rendering::Diagnostic>& problems);

}  // namespace mcd::cli
