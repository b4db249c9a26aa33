#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/doctor/node_log.hpp"

namespace mcd::cli {

// As `mcd-agent log --output json` prints it.
nlohmann::json log_json(const doctor::NodeLog& node_log);

}  // namespace mcd::cli
