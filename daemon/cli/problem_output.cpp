#include "daemon/cli/problem_output.hpp"

#include <fmt/core.h>

#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::cli {
namespace {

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

}  // namespace

void sort_problems(std::vector<rendering::Diagnostic>& problems) {
  std::multimap<std::string, rendering::Diagnostic> ordered;
  for (rendering::Diagnostic& problem : problems) {
    const std::string key = fmt::format("{} {:10}", problem.file, problem.line);
    ordered.emplace(key, std::move(problem));
  }
  problems.clear();
  for (auto& item : ordered) problems.push_back(std::move(item.second));
}

std::string log_problems(std::vector<rendering::Diagnostic> problems, bool (*refuses)(const rendering::Diagnostic&)) {
  constexpr std::size_t most_named = 10;
  sort_problems(problems);
  std::vector<std::string> errors;
  for (const rendering::Diagnostic& problem : problems) {
    const auto line = fmt::format("{}: {}", problem.where(), problem.message());
    if (refuses(problem)) {
      if (errors.size() <= most_named)
        errors.push_back(errors.size() < most_named ? line : "`mcd-agent lint` lists the rest");
    } else if (problem.stops_comparison()) {
      log::warn(fmt::format("{}; {} would refuse this", line, problem.rule == Rule::node ? "a node" : "a cluster"));
    } else {
      (problem.rule == Rule::note ? log::info : log::warn)(line);
    }
  }
  return text::joined(errors, "; ");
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

}  // namespace mcd::cli
