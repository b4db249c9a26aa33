#include "daemon/cli/preview.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/cli/coverage_output.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/request.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/update/preflight.hpp"

namespace mcd::cli {
namespace {

void print_plan(const Options& options, const plan::Plan& plan, const std::vector<update::KeptEdit>& edits,
                const Request* request) {
  const auto& name = plan.target.config->name;
  if (plan.is_empty()) return print_no_change(options, plan);
  print_line(
      fmt::format("{} {} would change {}{}", plan.is_repair ? "repairing" : "applying", name,
                  counted(plan.changes.size(), "path"), plan.records_config ? ", and make it the current config" : ""),
      Colour::bold);
  const auto sources = request != nullptr ? request->sources() : fragments::Sources();
  print_changes(plan, sources);
  for (const auto& edit : edits) print_line(update::describe(edit, "would be"));
  print_gaps(plan.gaps, "applied");
  print_actions(plan.is_repair ? "it would restart nothing, and these may be needed:" : "it would then need:",
                plan.actions, sources);
  if (request != nullptr) print_advice(plan.actions, request->policy());
}

}  // namespace

ExitCode preview(const update::Machine& machine, const Options& options, const std::function<plan::Plan()>& make_plan,
                 const Request* request) {
  auto lock = machine.lock_shared(options.patience());
  const auto phase = machine.transaction().phase();
  if (phase == fsops::Transaction::Phase::undo) {
    throw std::runtime_error("an unfinished transaction has left a mix of two configs; run `mcd-agent recover` first");
  }
  if (phase == fsops::Transaction::Phase::committed) {
    log::warn("an earlier update is unfinished; a real run first finishes it, which may restart units or stage the OS");
  }
  const auto plan = make_plan();
  log::warn_each(plan.warnings);
  const auto edits = plan.is_empty() ? std::vector<update::KeptEdit>() : update::check_feasible(machine, plan);
  lock.reset();

  if (options.wants_json()) {
    print_json(requested_plan_json(plan, edits, request));
  } else {
    print_plan(options, plan, edits, request);
  }
  return plan.is_empty() ? exit_ok : exit_differs;
}

void print_no_change(const Options& options, const plan::Plan& plan) {
  const bool is_whole_node = !plan.is_repair || options.operands.empty();
  const auto exceptions = exceptions_among(plan.gaps, "applied");
  print_line((is_whole_node ? "nothing to change: the node is at " + plan.target.config->name
                            : "nothing to change at the paths that were named") +
                 exceptions,
             exceptions.empty() ? Colour::green : Colour::bold);
  print_gaps(plan.gaps, "applied");
}

nlohmann::json requested_plan_json(const plan::Plan& plan, const std::vector<update::KeptEdit>& edits,
                                   const Request* request) {
  auto result = plan::plan_json(plan);
  result["edits"] = edits_json(edits);
  result["advice"] = request != nullptr ? advice_json(plan.actions, request->policy()) : nlohmann::json();
  if (request != nullptr) add_sources(result, request->sources());
  return result;
}

}  // namespace mcd::cli
