#include "daemon/lint/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <vector>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/diagnostic.hpp"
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
  std::size_t configs;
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

}  // namespace

ExitCode run_lint(const Common& common, const LintOptions& options) {
  local::refuse_input_twice({options.paths, {options.base, options.policy}});
  fragments::Inputs inputs;
  local::read_paths(options.paths, inputs);
  if (inputs.fragments.empty() && inputs.pools.empty() && !inputs.policy && inputs.problems.all().empty()) {
    throw std::runtime_error("found no MachineConfig in " + text::joined(options.paths, ", "));
  }
  std::optional<lint::Base> base;
  if (!options.base.empty())
    base.emplace(local::parse_without_fetching(local::read_input(options.base), options.base, common.name));
  const auto policy = base ? local::read_policy(common.root, options.policy, &inputs) : rendering::DisruptionPolicy();
  lint::check_all(inputs, options.pool, base ? &*base : nullptr, policy.storage_overrides);

  auto problems = inputs.problems.all();
  if (!options.pool.empty()) {
    const auto selection = select_pool(inputs, options.pool);
    problems = lint::problems_of(inputs, selection);
    if (selection.empty() && std::ranges::none_of(problems, &rendering::Diagnostic::is_error)) {
      throw std::runtime_error(local::describe_empty_pool(options.pool, pools_of(inputs)));
    }
  }
  lint::sort_problems(problems);
  const LintReport report{inputs.fragments.size(), std::move(problems)};
  common.output == "sarif" ? print_json(problems_sarif(report.problems)) : print(common, report);
  return report.errors() > 0 || (options.strict && report.warnings() > 0) ? exit_differs : exit_ok;
}

}  // namespace mcd::cli
