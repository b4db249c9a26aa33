#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "daemon/plan/plan.hpp"

// A plan as commands print it and hooks get it.
namespace mcd::plan {

nlohmann::json actions_json(const std::vector<rendering::Action>& actions);
nlohmann::json plan_json(const Plan& plan);
nlohmann::json gaps_json(const std::vector<Gap>& gaps);

}  // namespace mcd::plan
