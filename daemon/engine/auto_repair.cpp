#include "daemon/engine/auto_repair.hpp"

#include <fmt/core.h>

#include "daemon/engine/planning.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::engine {

bool AutoRepair::select(drift::Findings& findings, Clock::time_point now) {
  for (auto& [path, times] : repairs_) {
    while (!times.empty() && now - times.front() >= window) times.pop_front();
  }
  std::erase_if(repairs_, [](const auto& item) { return item.second.empty(); });

  holding_back_ = false;
  selected_.clear();
  causes_.clear();
  for (auto& finding : findings) {
    if (finding.severity != plan::Finding::Severity::repair) continue;
    if (repairs_[finding.path].size() < max_repairs) {
      constexpr std::size_t most_causes = 3;
      if (selected_.insert(finding.path).second && selected_.size() <= most_causes && finding.change) {
        causes_ += fmt::format("; {} was {}", text::printable(finding.path), describe(*finding.change));
      }
      continue;
    }
    holding_back_ = true;
    finding.severity = plan::Finding::Severity::degrade;
    finding.message += last_error_.empty()
                           ? fmt::format(" (repaired {} times in {} minutes; something keeps changing it)", max_repairs,
                                         window.count())
                           : fmt::format(" (the repair fails: {})", last_error_);
  }
  return !selected_.empty();
}

void AutoRepair::run(const host::Parts& node, Updater& updater, const plan::Target& current, Clock::time_point now) {
  for (const auto& path : selected_) repairs_[path].push_back(now);
  last_error_.clear();
  try {
    const auto plan = make_plan(node, current, plan::intent::Repair{selected_});
    if (plan.changes.empty()) return;
    for (const auto& edit : updater.apply(plan).edits) log::info(store::describe(edit));
  } catch (const std::runtime_error& error) {
    last_error_ = text::printable(error.what());
    return log::error(last_error_);
  }
  const auto message = fmt::format("repaired {}, as the drift policy asks{}",
                                   text::joined({selected_.begin(), selected_.end()}, ", "), causes_);
  log::info(message);
  events_.normal("ConfigDriftRepaired", message);
}

}  // namespace mcd::engine
