#include "daemon/lint/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <vector>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/clusters.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/sources/local/unit_checks.hpp"
#include "rendering/diagnostic.hpp"
#include "rendering/fragments/generator_checks.hpp"
#include "rendering/fragments/pool_checks.hpp"
#include "rendering/fragments/selection.hpp"

namespace mcd::cli {
namespace {

using rendering::Diagnostic;

using nlohmann::json;
using rendering::Rule;
using rendering::Severity;

std::string uri_of(std::string_view file) {
  if (file.starts_with("./")) file.remove_prefix(2);
  std::string uri = file.starts_with('/') ? "file://" : "";
  for (const char letter : file) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

void print_problems(const std::vector<rendering::Diagnostic>& problems) {
  for (const rendering::Diagnostic& problem : problems) {
    const Severity severity = problem.severity;
    print_line(fmt::format("{}: {}: {} [{}]", problem.where(), to_string(severity), problem.message(),
                           text_of(problem.rule).name),
               problem.is_error()              ? Colour::red
               : severity == Severity::warning ? Colour::yellow
                                               : Colour::cyan);
  }
}

json problems_json(const std::vector<rendering::Diagnostic>& problems) {
  json list = json::array();
  for (const rendering::Diagnostic& problem : problems) {
    json& item = list.emplace_back();
    item["severity"] = to_string(problem.severity);
    item["rule"] = text_of(problem.rule).name;
    item["file"] = problem.file;
    item["line"] = problem.line == 0 ? json() : json(problem.line);
    item["message"] = problem.message();
  }
  return list;
}

json problems_sarif(const std::vector<rendering::Diagnostic>& problems) {
  json log;
  log["$schema"] = "https://json.schemastore.org/sarif-2.1.0.json";
  log["version"] = "2.1.0";
  json& run = log["runs"][0];
  json& driver = run["tool"]["driver"];
  driver["name"] = "mcd-agent";
  driver["version"] = MCD_VERSION;
  for (int number = 0; number <= static_cast<int>(Rule::note); ++number) {
    const auto rule = static_cast<Rule>(number);
    json& item = driver["rules"].emplace_back();
    item["id"] = text_of(rule).name;
    item["shortDescription"]["text"] = text_of(rule).purpose;
    item["defaultConfiguration"]["level"] = to_string(severity_of(rule));
  }
  json& results = run["results"] = json::array();
  for (const rendering::Diagnostic& problem : problems) {
    json& result = results.emplace_back();
    result["ruleId"] = text_of(problem.rule).name;
    result["level"] = to_string(problem.severity);
    result["message"]["text"] = problem.message();
    json& location = result["locations"][0]["physicalLocation"];
    location["artifactLocation"]["uri"] = uri_of(problem.file);
    if (problem.line != 0) location["region"]["startLine"] = problem.line;
  }
  return log;
}

struct LintReport {
  std::size_t configs = 0;
  std::vector<Diagnostic> problems;
  std::size_t errors() const { return std::ranges::count_if(problems, &Diagnostic::is_error); }
  std::size_t warnings() const {
    return std::ranges::count(problems, rendering::Severity::warning, &Diagnostic::severity);
  }
};

void print_text(const LintReport& report) {
  print_problems(report.problems);
  print_line(fmt::format("{}: {}, {}", counted(report.configs, "config"), counted(report.errors(), "error"),
                         counted(report.warnings(), "warning")),
             report.errors() + report.warnings() == 0 ? Colour::green : Colour::bold);
}

nlohmann::json json_of(const LintReport& report) {
  return {{"configs", report.configs},
          {"errors", report.errors()},
          {"warnings", report.warnings()},
          {"problems", problems_json(report.problems)}};
}

void expect_rule(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(Rule::note); ++number) {
    if (name == text_of(static_cast<Rule>(number)).name) return;
  }
  throw std::runtime_error(fmt::format("--ignore: there is no rule {}", text::quoted(name)));
}

std::vector<Diagnostic> problems_in(fragments::Inputs& inputs, const Common& common, const LintOptions& options,
                                    const lint::Base* base) {
  const auto policy =
      base != nullptr ? local::read_policy(common.root, options.policy, &inputs) : rendering::DisruptionPolicy();
  lint::check_all(inputs, options.pool, base, policy.storage_overrides);
  check_pools(inputs);
  check_generators(inputs);
  local::verify_units(inputs);
  auto problems =
      options.pool.empty() ? inputs.problems.all() : lint::problems_of(inputs, select_pool(inputs, options.pool));
  lint::drop_silenced(problems, inputs, options.ignored);
  for (Diagnostic& problem : problems) {
    if (!problem.stops_node.empty()) problem.severity = Severity::error;
    problem.origin = nullptr;
  }
  return problems;
}

}  // namespace

ExitCode run_lint(const Common& common, const LintOptions& options) {
  local::refuse_input_twice({options.paths, {options.base, options.policy}});
  std::ranges::for_each(options.ignored, expect_rule);
  std::optional<lint::Base> base;
  if (!options.base.empty())
    base.emplace(local::parse_without_fetching(local::read_input(options.base), options.base, common.name));
  LintReport report;
  std::set<std::string> said;  // Overlays share their bases.
  std::set<std::string> configs;
  std::set<std::string> pools;
  bool has_input = false;
  bool has_pool = options.pool.empty();
  local::for_each_cluster_in(options.paths, [&](const std::string& /*name*/, fragments::Inputs& inputs) {
    has_input = has_input || !inputs.fragments.empty() || !inputs.pools.empty() || !inputs.generators.empty() ||
                inputs.policy || !inputs.problems.all().empty();
    has_pool = has_pool || !select_pool(inputs, options.pool).empty();
    pools.merge(pools_of(inputs));
    std::set<std::string> own;
    for (const auto& each : inputs.fragments)
      own.insert(fmt::format("{}:{}:{}", each.origin.file, each.line, each.origin.config));
    report.configs +=
        inputs.fragments.size() - std::ranges::count_if(own, [&](const auto& each) { return configs.contains(each); });
    configs.merge(own);
    std::set<std::string> says;
    for (Diagnostic& problem : problems_in(inputs, common, options, base ? &*base : nullptr)) {
      if (!said.contains(*says.insert(problem.where() + problem.message()).first))
        report.problems.push_back(std::move(problem));
    }
    said.merge(says);
  });
  if (!has_input) throw std::runtime_error("found no MachineConfig in " + text::joined(options.paths, ", "));
  if (!has_pool && report.errors() == 0) throw std::runtime_error(local::describe_empty_pool(options.pool, pools));
  lint::sort_problems(report.problems);
  common.output == "sarif" ? print_json(problems_sarif(report.problems)) : print(common, report);
  return report.errors() > 0 || (options.strict && report.warnings() > 0) ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
