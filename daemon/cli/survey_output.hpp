#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "daemon/diagnosis/survey.hpp"

// A survey of the node, as text and as JSON.
namespace mcd::cli {

void print_state(const diagnosis::Survey& survey);
void print_problem(const diagnosis::Problem& problem);
// `advice` follows the number of errors, when there are any.
void print_verdict(const diagnosis::Survey& survey, const std::string& advice);

nlohmann::json doctor_json(const diagnosis::Survey& survey);
nlohmann::json status_json(const diagnosis::Survey& survey);

}  // namespace mcd::cli
