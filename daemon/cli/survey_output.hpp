#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "daemon/doctor/survey.hpp"

// A survey of the node, as text and as JSON.
namespace mcd::cli {

void print_state(const doctor::Survey& survey);
void print_problem(const doctor::Problem& problem);
// `advice` follows the number of errors, when there are any.
void print_verdict(const doctor::Survey& survey, const std::string& advice);

nlohmann::json doctor_json(const doctor::Survey& survey);
nlohmann::json status_json(const doctor::Survey& survey);

}  // namespace mcd::cli
