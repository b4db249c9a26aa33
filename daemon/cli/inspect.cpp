// The commands that print a plan, and write nothing.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/coverage_output.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/preview.hpp"
#include "daemon/cli/request.hpp"
#include "daemon/node/configs.hpp"
#include "daemon/plan/coverage/partial_copy.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/protocol.hpp"
#include "daemon/sources/openshift/queries.hpp"

namespace mcd::cli {
namespace {

using plan::Finding;

bool is_allowed(const Finding& finding) { return finding.severity == Finding::Severity::warn; }

plan::Target target_in_cluster(const update::Machine& machine, const Options& options) {
  if (!options.config.empty()) throw std::runtime_error("give either --config or --node-name");
  openshift::Api api(
      machine.root(),
      {.node_name = options.node_name, .kubeconfig = options.kubeconfig, .patience = std::chrono::seconds(10)});
  const auto node = api.read_node();
  if (!node) throw std::runtime_error("the cluster has no node " + text::quoted(options.node_name));
  const auto current = openshift::current_of(*node);
  if (current.config.empty()) {
    throw std::runtime_error("node " + text::quoted(options.node_name) + " has no currentConfig annotation");
  }
  return {node::config_from(api.fetch(openshift::machine_config_query(current.config)), machine.root(), current.config),
          current.image};
}

// A node's first update has no currentconfig until its last step.
plan::Target current_target_or_hint(const update::Machine& machine) {
  if (machine.transaction().phase() && !machine.root().inspect(paths::current_config)) {
    throw std::runtime_error("an unfinished transaction has left no " + paths::current_config +
                             "; run `mcd-agent recover` first");
  }
  return current_target(machine);
}

plan::Examination examine_node(const update::Machine& machine, const Options& options, const plan::Target& target) {
  if (!options.operands.empty()) {
    return plan::examination_of(plan::validate(machine.root(), machine.os(), target, plan::Check::paths));
  }
  const auto held = [&] { return options.config.empty() ? target.config : readable_current_config(machine); };
  return plan::examination_of(plan::validate_candidate(machine.root(), machine.os(), target, held));
}

bool asks_about_whole_node(const Options& options) { return !options.partial && options.operands.empty(); }

bool is_routine(const Options& options, const plan::Examination& examination) {
  return asks_about_whole_node(options) && std::ranges::all_of(examination.gaps, plan::is_routine);
}

void print_headline(const Options& options, const plan::Examination& examination, std::size_t differences) {
  const auto& name = examination.plan.target.config->name;
  if (differences > 0) {
    print_line(plan::drift_headline(name) + ": " + counted(differences, "difference"), Colour::bold);
  } else if (is_routine(options, examination)) {
    const auto coverage = coverage_of(examination);
    print_line(
        fmt::format("the node matches {} ({} checked{})", name, counted(coverage.whole + coverage.partly, "path"),
                    coverage.none > 0 ? fmt::format("; {} more may change freely", coverage.none) : ""),
        Colour::green);
  } else {
    print_line(fmt::format("no difference from {} in what was checked", name),
               examination.gaps.empty() ? Colour::green : Colour::bold);
  }
}

void print_coverage(const plan::Examination& examination) {
  const auto coverage = coverage_of(examination);
  const auto paths = counted(examination.plan.desired.size(), "path");
  print_line(coverage.partly + coverage.none == 0
                 ? paths + " checked"
                 : fmt::format("of {}, {} checked in full, {} in part and {} not at all", paths, coverage.whole,
                               coverage.partly, coverage.none));
}

// A script would take exit 0 for a match.
void refuse_empty_check(const Options& options, const plan::Examination& examination) {
  const auto coverage = coverage_of(examination);
  if (coverage.whole + coverage.partly > 0 || asks_about_whole_node(options)) return;
  if (coverage.none == 0) throw std::runtime_error("nothing was checked: the config manages no path");
  const auto& first = *std::ranges::find_if(examination.gaps, [](const auto& gap) { return !gap.path.empty(); });
  throw std::runtime_error(fmt::format(
      "nothing was checked: for {}, {}{}", text::quoted(first.path), text_of(first.reason).explanation,
      coverage.none > 1 ? fmt::format(", and {} more could not be checked either", coverage.none - 1) : ""));
}

void print_findings(const plan::Plan& plan) {
  for (const auto& finding : plan.findings) {
    print_line((is_allowed(finding) ? "  allowed by the drift policy: " : "  ") + finding.message,
               is_allowed(finding) ? Colour::yellow : Colour::red);
    if (finding.change) print_line("    " + plan::describe(*finding.change));
  }
}

}  // namespace

ExitCode run_once(const Options& options) {
  const update::Machine machine(options.root, options.sysroot);
  const auto& root = machine.root();
  if (!options.partial && root.inspect("/sos_commands")) {
    log::warn("this root looks like a sosreport, in which owners and missing files mean nothing; add --partial");
  }
  plan::Target target;
  if (!options.node_name.empty()) {
    target = target_in_cluster(machine, options);
  } else if (!options.config.empty()) {
    target = on_current_image(machine, read_config(options.config, for_comparing(options.name)));
  }
  auto lock = options.partial ? std::nullopt : machine.lock_shared(options.patience());
  if (!target.config) target = current_target_or_hint(machine);

  auto examination =
      options.partial ? plan::examine_partial_copy(root, target) : examine_node(machine, options, target);
  const auto& plan = examination.plan;
  if (!options.operands.empty()) narrow_to(scope_of(root, plan, node_paths(root, options.operands)), examination);
  log::warn_each(plan.warnings);
  const std::size_t count = plan.findings.size() - std::ranges::count_if(plan.findings, is_allowed);
  if (count == 0) refuse_empty_check(options, examination);
  std::vector<diff::PathDifference> differences;
  if (options.diff) {
    differences = diff::drift_differences(root, plan, secrets_of(options),
                                          options.partial ? diff::Tree::partial_copy : diff::Tree::node);
  }
  lock.reset();  // A pager that is left open must not hold up an update.
  if (options.wants_json()) {
    const auto coverage = coverage_of(examination);
    nlohmann::json result{{"config", target.config->name},
                          {"findings", findings_json(plan.findings)},
                          {"checked", {{"full", coverage.whole}, {"partly", coverage.partly}, {"not", coverage.none}}},
                          {"unchecked", gaps_json(examination.gaps)}};
    if (options.diff) result["paths"] = differences_json(differences);
    print_json(result);
  } else {
    print_headline(options, examination, count);
    print_findings(plan);
    print_differences(differences);
    if (!is_routine(options, examination)) print_coverage(examination);
    print_gaps(examination.gaps);
  }
  return count == 0 ? exit_ok : exit_differs;
}

ExitCode run_plan(const Options& options) {
  const update::Machine machine(options.root, options.sysroot);
  Request request(options);
  return preview(
      machine, options, [&] { return request.make_plan(machine, std::nullopt); }, &request);
}

}  // namespace mcd::cli
