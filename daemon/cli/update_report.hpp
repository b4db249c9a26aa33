#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/cli/errands.hpp"

namespace mcd::cli {

// What an update has done, or would do.
struct UpdateReport {
  enum class Tense { would, will, did };  // It will once a window opens.
  Tense tense;
  const Update& update;
  const plan::Plan& plan;
  const engine::Outcome& outcome;  // Of a preview, only the edits and the wait.
};

void print_text(const UpdateReport& report);
nlohmann::json json_of(const UpdateReport& report);

// What was done, and what is pending.
void print_actions_of(const engine::Outcome& outcome);
void add_actions_of(const engine::Outcome& outcome, nlohmann::json& result);

}  // namespace mcd::cli
