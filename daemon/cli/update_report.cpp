#include "daemon/cli/update_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/cli/output.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::cli {

void print_actions_of(const engine::Outcome& outcome) {
  print_actions("done:", outcome.done);
  print_actions("pending:", outcome.pending);
}

void add_actions_of(const engine::Outcome& outcome, nlohmann::json& result) {
  result["done"] = plan::actions_json(outcome.done);
  result["owed"] = plan::actions_json(outcome.pending);
}

void print_text(const UpdateReport& report) {
  const auto& [tense, update, plan, outcome] = report;
  const auto& name = plan.target.config->name;
  const auto exceptions = exceptions_among(plan.gaps, "applied");
  const auto paths = counted(plan.changes.size(), "path");
  const bool is_done = tense == UpdateReport::Tense::did;
  if (plan.is_empty()) {
    const auto what = update.is_of_whole_node ? ": the node is at " + name : " at the paths that were named";
    print_line("nothing to change" + what + exceptions, exceptions.empty() ? Colour::green : Colour::bold);
  } else if (is_done) {
    print_line(fmt::format("{} {}{}: {} changed", plan.is_repair ? "repaired" : "applied", name, exceptions, paths),
               Colour::bold);
  } else {
    print_line(fmt::format("{} {} would change {}{}", plan.is_repair ? "repairing" : "applying", name, paths,
                           plan.records_config ? ", and make it the current config" : ""),
               Colour::bold);
  }
  const auto sources = update.request != nullptr ? update.request->sources() : fragments::Sources();
  print_changes(plan, sources);
  for (const auto& edit : outcome.edits) print_line(store::describe(edit, is_done ? "is" : "would be"));
  print_gaps(plan.gaps, "applied");
  if (!is_done) {
    print_actions(plan.is_repair ? "it would restart nothing, and these may be needed:" : "it would then need:",
                  plan.actions, sources);
    if (has_action(plan.actions, rendering::Action::Type::reboot) && plan.reboot.was_open()) {
      const bool may_change = plan.os && !plan.reboot.fast.empty();
      print_line(fmt::format("{}it would be {}", may_change ? "unless the staged OS needs more, " : "",
                             describe(plan.reboot)));
    }
    if (update.request != nullptr) print_advice(plan.actions, update.request->policy());
  } else if (plan.is_repair && !plan.changes.empty()) {
    print_actions("these may be needed:", plan.actions);
    print_line("nothing was restarted: a program that read a drifted file may still be using it");
  }
  print_actions_of(outcome);
  if (!outcome.waits) return;
  print_line(fmt::format("{} until the next window opens, at {}; `apply --now` goes ahead",
                         tense == UpdateReport::Tense::will ? "nothing was changed: the update waits"
                                                            : "a restart or reboot would wait",
                         text::timestamp(outcome.waits->until)),
             Colour::yellow);
}

nlohmann::json json_of(const UpdateReport& report) {
  const auto* request = report.update.request;
  auto result = plan::plan_json(report.plan);
  result["edits"] = edits_json(report.outcome.edits);
  result["advice"] = request != nullptr ? advice_json(report.plan.actions, request->policy()) : nlohmann::json();
  if (request != nullptr) add_sources(result, request->sources());
  const auto& waits = report.outcome.waits;
  result["waitsUntil"] = text_json(waits ? text::timestamp(waits->until) : "");
  result["reboot"] = nullptr;
  if (const auto& choice = report.plan.reboot; has_action(report.plan.actions, rendering::Action::Type::reboot)) {
    result["reboot"] = {{"method", plan::reboot_method_names.at(static_cast<std::size_t>(choice.first()))},
                        {"objections", choice.objections}};
  }
  if (report.tense != UpdateReport::Tense::would) add_actions_of(report.outcome, result);
  return result;
}

}  // namespace mcd::cli
