#include "daemon/plan/plan_json.hpp"

#include <nlohmann/json.hpp>

namespace mcd::plan {

using nlohmann::json;

json actions_json(const std::vector<rendering::Action>& actions) {
  json list = json::array();
  for (const auto& action : actions) {
    list.push_back({{"type", to_string(action.type)}, {"causes", action.causes}});
    if (!action.service.empty()) list.back()["service"] = action.service;
  }
  return list;
}

json gaps_json(const std::vector<Gap>& gaps) {
  json list = json::array();
  for (const auto& gap : gaps) {
    list.push_back({{"path", gap.path}, {"reason", text_of(gap.reason).name}});
    if (!gap.field.empty()) list.back()["field"] = gap.field;
  }
  return list;
}

json plan_json(const Plan& plan) {
  json result{{"config", plan.target.config->name},
              {"previous", plan.previous ? json(plan.previous->config->name) : json()},
              {"changes", json::array()},
              {"os", json::array()},
              {"actions", actions_json(plan.actions)},
              {"unchecked", gaps_json(plan.gaps)}};
  for (const auto& change : plan.changes) {
    result["changes"].push_back(
        {{"path", change.entry.path}, {"change", to_string(change.verb)}, {"edited", change.overwrites_edit}});
  }
  for (const auto& mismatch : plan.os_mismatches) {
    result["os"].push_back({{"kind", mismatch.kind}, {"from", mismatch.found}, {"to", mismatch.expected}});
  }
  return result;
}

}  // namespace mcd::plan
