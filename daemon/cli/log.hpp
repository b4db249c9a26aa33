#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/doctor/node_log.hpp"

namespace mcd::cli {

// As `mcd-agent log --output json` prints it.
struct LogReport {
  const doctor::NodeLog& log;
};

nlohmann::json json_of(const LogReport& report);
void print_text(const LogReport& report);

}  // namespace mcd::cli
