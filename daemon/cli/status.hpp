#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/doctor/survey.hpp"

// A survey of the node, as text and as JSON.
namespace mcd::cli {

// Two reports of one survey: the node's state with its problems, and the problems with their remedies.
struct StatusReport {
  const doctor::Survey& survey;
};
struct DoctorReport {
  const doctor::Survey& survey;
};

void print_text(const StatusReport& report);
void print_text(const DoctorReport& report);
nlohmann::json json_of(const StatusReport& report);
nlohmann::json json_of(const DoctorReport& report);

}  // namespace mcd::cli
