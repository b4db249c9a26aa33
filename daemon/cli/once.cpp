#include <fmt/core.h>

#include <algorithm>

#include "daemon/cli/output.hpp"
#include "daemon/node/chores.hpp"
#include "daemon/plan/coverage/partial_copy.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/protocol.hpp"
#include "daemon/sources/openshift/queries.hpp"

namespace mcd::cli {
namespace {

using plan::Finding;

bool is_allowed(const Finding& finding) { return finding.severity == Finding::Severity::warn; }

plan::Target target_in_cluster(const host::Machine& machine, const Common& common) {
  if (!common.config.empty()) throw std::runtime_error("give either --config or --node-name");
  openshift::Api api(
      machine.root(),
      {.node_name = common.node_name, .kubeconfig = common.kubeconfig, .patience = std::chrono::seconds(10)});
  const auto node = api.read_node();
  if (!node) throw std::runtime_error("the cluster has no node " + text::quoted(common.node_name));
  const auto current = openshift::current_of(*node);
  if (current.config.empty()) {
    throw std::runtime_error("node " + text::quoted(common.node_name) + " has no currentConfig annotation");
  }
  return {node::config_named(machine.root(), current.config, api.fetch(openshift::machine_config_query(current.config)),
                             engine::Chores::Missing::is_error),
          current.image};
}

// A node's first update has no currentconfig until its last step.
plan::Target current_target_or_hint(const host::Machine& machine) {
  if (machine.transaction().phase() && !machine.root().inspect(paths::current_config)) {
    throw std::runtime_error("an unfinished transaction has left no " + paths::current_config +
                             "; run `mcd-agent recover` first");
  }
  return local::current_target(machine);
}

plan::Examination examine_node(const host::Machine& machine, const Common& common, const OnceOptions& options,
                               const plan::Target& target) {
  if (!options.paths.empty()) {
    return plan::examination_of(plan::validate(machine.root(), machine.os(), target, plan::Check::paths));
  }
  const auto held = [&] {
    return common.config.empty() ? target.config : machine.disk().load_current().target.value_or(plan::Target()).config;
  };
  return plan::examination_of(plan::validate_candidate(machine.root(), machine.os(), target, held));
}

bool asks_about_whole_node(const OnceOptions& options) { return !options.partial && options.paths.empty(); }

bool is_routine(const OnceOptions& options, const plan::Examination& examination) {
  return asks_about_whole_node(options) && std::ranges::all_of(examination.gaps, plan::is_routine);
}

void print_headline(const OnceOptions& options, const plan::Examination& examination, std::size_t differences) {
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
void refuse_empty_check(const OnceOptions& options, const plan::Examination& examination) {
  const auto coverage = coverage_of(examination);
  if (coverage.whole + coverage.partly > 0 || asks_about_whole_node(options)) return;
  if (coverage.none == 0) throw std::runtime_error("nothing was checked: the config manages no path");
  const auto& first = *std::ranges::find_if(examination.gaps, [](const auto& gap) { return !gap.path.empty(); });
  throw std::runtime_error(fmt::format(
      "nothing was checked: for {}, {}{}", text::quoted(first.path), text_of(first.reason).explanation,
      coverage.none > 1 ? fmt::format(", and {} more could not be checked either", coverage.none - 1) : ""));
}

struct ValidationReport {
  const OnceOptions& options;
  const plan::Examination& examination;
  std::size_t count;  // Of the findings that the drift policy does not allow.
  std::vector<diff::PathDifference> differences;
};

void print_text(const ValidationReport& report) {
  const auto& [options, examination, count, differences] = report;
  print_headline(options, examination, count);
  for (const auto& finding : examination.plan.findings) {
    print_line((is_allowed(finding) ? "  allowed by the drift policy: " : "  ") + finding.message,
               is_allowed(finding) ? Colour::yellow : Colour::red);
    if (finding.change) print_line("    " + plan::describe(*finding.change));
  }
  print_differences(differences);
  if (!is_routine(options, examination)) print_coverage(examination);
  print_gaps(examination.gaps);
}

nlohmann::json json_of(const ValidationReport& report) {
  const auto& examination = report.examination;
  const auto coverage = coverage_of(examination);
  nlohmann::json result{{"config", examination.plan.target.config->name},
                        {"findings", findings_json(examination.plan.findings)},
                        {"checked", {{"full", coverage.whole}, {"partly", coverage.partly}, {"not", coverage.none}}},
                        {"unchecked", gaps_json(examination.gaps)}};
  if (report.options.diff) result["paths"] = differences_json(report.differences);
  return result;
}

}  // namespace

ExitCode run_once(const Common& common, const OnceOptions& options) {
  const host::Machine machine(common.root, common.sysroot);
  const auto& root = machine.root();
  if (!options.partial && root.inspect("/sos_commands")) {
    log::warn("this root looks like a sosreport, in which owners and missing files mean nothing; add --partial");
  }
  plan::Target target;
  if (!common.node_name.empty()) {
    target = target_in_cluster(machine, common);
  } else if (!common.config.empty()) {
    target = local::on_current_image(machine, local::read_config(common.config, local::for_comparing(common.name)));
  }
  auto lock = options.partial ? nullptr : machine.lock_shared(common.patience());
  if (!target.config) target = current_target_or_hint(machine);

  auto examination =
      options.partial ? plan::examine_partial_copy(root, target) : examine_node(machine, common, options, target);
  const auto& plan = examination.plan;
  if (!options.paths.empty()) narrow_to(scope_of(root, plan, local::node_paths(root, options.paths)), examination);
  log::warn_each(plan.warnings);
  const std::size_t count = plan.findings.size() - std::ranges::count_if(plan.findings, is_allowed);
  if (count == 0) refuse_empty_check(options, examination);
  std::vector<diff::PathDifference> differences;
  if (options.diff) {
    differences = diff::drift_differences(root, plan, secrets_of(options.show_secrets),
                                          options.partial ? diff::Tree::partial_copy : diff::Tree::node);
  }
  lock.reset();  // A pager that is left open must not hold up an update.
  print(common, ValidationReport{options, examination, count, std::move(differences)});
  return count == 0 ? exit_ok : exit_differs;
}

}  // namespace mcd::cli
