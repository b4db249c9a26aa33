#include "daemon/cli/status.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "daemon/cli/output.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/plan/writers/change_record.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/store/records.hpp"

namespace mcd::cli {
namespace {

using doctor::Problem;
using doctor::Survey;
using nlohmann::json;

std::string phase_of(const Survey& survey) {
  constexpr std::array names{"scratch", "undo", "committed"};
  return survey.transaction ? names.at(static_cast<std::size_t>(*survey.transaction)) : "";
}

std::string stage_of(const Survey& survey) {
  const bool has_yet_to_begin = survey.pending && is<lifecycle::Trial::Testing>(survey.trial->stage);
  return std::string(has_yet_to_begin ? "waiting" : store::records::stage_of(*survey.trial));
}

std::string role_of(const os::Deployment& deployment) {
  if (deployment.booted) return "booted";
  if (deployment.staged) return "staged";
  return deployment.pending ? "pending" : deployment.rollback ? "rollback" : "other";
}

json problems_json(const Survey& survey) {
  json list = json::array();
  for (const auto& problem : survey.problems) {
    list.push_back({{"check", problem.check},
                    {"severity", problem.is_warning ? "warning" : "error"},
                    {"path", text_json(problem.path)},
                    {"message", problem.message},
                    {"remedy", problem.remedy}});
    plan::add_change_json(list.back(), problem.change);
  }
  return list;
}

json history_json(const store::HistoryEntry& entry) {
  return {{"config", text_json(entry.header.config)},
          {"image", text_json(entry.header.image)},
          {"time", text::timestamp(entry.time)}};
}

void print_row(std::string label, const std::vector<std::string>& values, const char* if_empty = "none") {
  constexpr std::size_t width = 20;
  for (const auto& value : values.empty() ? std::vector<std::string>{if_empty} : values) {
    label.resize(width, ' ');
    print_line(std::exchange(label, "") + value);
  }
}

std::string with_image(const std::string& config, const std::string& image) {
  return (config.empty() ? "(damaged)" : config) + (image.empty() ? "" : " on image " + image);
}

void print_state(const Survey& survey) {
  const auto& current = survey.current;
  const auto& previous = survey.previous;
  const auto& result = survey.result;
  // A record that could not be read has a problem, and may hold anything.
  const auto lacking = [&](const std::string& record) {
    const auto is_of_it = [&](const auto& problem) { return problem.check == "state" && problem.path == record; };
    return std::ranges::any_of(survey.problems, is_of_it) ? "unknown" : "none";
  };
  const bool has_version = current && !current->config->controller_version.empty();
  print_row("current config:", {current ? with_image(current->config->name, current->image) : "unknown"});
  print_row("controller version:", {has_version ? current->config->controller_version : "unknown"});
  print_row("previous config:",
            {previous ? with_image(previous->header.config, previous->header.image) : lacking(paths::history)});
  print_row("daemon:", {survey.has_daemon ? "running" : "not running"});
  print_row("last result:", {result ? std::string(store::records::to_string(result->outcome)) + ": " +
                                          result->target.config + " at " + text::timestamp(survey.result_time)
                                    : lacking(store::records::result)});
  if (result && !result->reason.empty()) print_row("reason:", {result->reason});
  print_row("transaction:", {survey.is_busy       ? "unknown"
                             : survey.transaction ? "unfinished, in phase " + phase_of(survey)
                                                  : "none"});
  std::vector<std::string> rows;
  const auto pending = survey.pending.value_or(lifecycle::PendingUpdate());
  for (const auto& action : pending.actions) rows.push_back(rendering::describe(action));
  print_row("pending:", std::exchange(rows, {}), lacking(store::records::pending));
  if (const auto& trial = survey.trial) print_row("trial:", {stage_of(survey) + ": " + trial->target.config});
  for (const auto& each : survey.deployments) {
    rows.push_back(role_of(each) + " " + each.checksum.substr(0, 12) + "." + std::to_string(each.serial) + " " +
                   each.image + (each.version.empty() ? "" : " (" + each.version + ")"));
  }
  print_row("deployments:", std::exchange(rows, {}));
  for (auto entry = survey.history.rbegin(); entry != survey.history.rend(); ++entry) {
    rows.push_back(text::timestamp(entry->time) + " " + with_image(entry->header.config, entry->header.image));
  }
  print_row("history:", rows, lacking(paths::history));
}

void print_problem(const Problem& problem) {
  print_line((problem.is_warning ? "warning [" : "error [") + problem.check + "] " + problem.message,
             problem.is_warning ? Colour::yellow : Colour::red);
  if (problem.change) print_line("  " + plan::describe(*problem.change));
}

void print_verdict(const Survey& survey, const std::string& advice) {
  const auto& problems = survey.problems;
  const std::size_t warnings = std::ranges::count_if(problems, &Problem::is_warning);
  print_gaps(survey.gaps);
  if (survey.is_healthy()) {
    print_line("healthy" + exceptions_among(survey.gaps, "checked") +
                   (warnings == 0 ? "" : ", with " + counted(warnings, "warning")),
               Colour::green);
  } else {
    print_line("not healthy: " + counted(problems.size() - warnings, "error") + advice, Colour::bold);
  }
}

}  // namespace

void print_text(const StatusReport& report) {
  print_state(report.survey);
  for (const auto& problem : report.survey.problems) print_problem(problem);
  print_verdict(report.survey, "; `mcd-agent doctor` has the remedies");
}

void print_text(const DoctorReport& report) {
  for (const auto& problem : report.survey.problems) {
    print_problem(problem);
    print_line("  remedy: " + problem.remedy);
  }
  print_verdict(report.survey, "");
}

json json_of(const DoctorReport& report) {
  const auto& survey = report.survey;
  return {{"healthy", survey.is_healthy()},
          {"findings", problems_json(survey)},
          {"unchecked", plan::gaps_json(survey.gaps)}};
}

json json_of(const StatusReport& report) {
  const auto& survey = report.survey;
  json status = json_of(DoctorReport{survey});
  status.update({{"version", MCD_VERSION},
                 {"daemon", survey.has_daemon},
                 {"current", nullptr},
                 {"previous", survey.previous ? history_json(*survey.previous) : json()},
                 {"lastResult", nullptr},
                 {"trial", nullptr},
                 {"transaction", text_json(phase_of(survey))},
                 {"owed", survey.pending ? plan::actions_json(survey.pending->actions) : json::array()},
                 {"deployments", json::array()},
                 {"history", json::array()}});
  if (const auto& current = survey.current) {
    status["current"] = {{"config", current->config->name},
                         {"image", text_json(current->image)},
                         {"controllerVersion", text_json(current->config->controller_version)}};
  }
  if (const auto& result = survey.result) {
    status["lastResult"] = {{"outcome", store::records::to_string(result->outcome)},
                            {"config", result->target.config},
                            {"reason", text_json(result->reason)},
                            {"time", text::timestamp(survey.result_time)}};
  }
  if (const auto& trial = survey.trial) {
    status["trial"] = {{"config", trial->target.config}, {"stage", stage_of(survey)}, {"boots", trial->boots}};
  }
  for (const auto& deployment : survey.deployments) {
    status["deployments"].push_back({{"role", role_of(deployment)},
                                     {"checksum", deployment.checksum},
                                     {"serial", deployment.serial},
                                     {"version", text_json(deployment.version)},
                                     {"image", text_json(deployment.image)}});
  }
  for (auto entry = survey.history.rbegin(); entry != survey.history.rend(); ++entry) {
    status["history"].push_back(history_json(*entry));
  }
  return status;
}

ExitCode run_status(const Common& common) {
  const host::Machine machine(common.root, common.sysroot);
  const auto named = common.config.empty() ? nullptr : local::read_config(common.config, {.name = common.name});
  const auto survey = doctor::survey_node(machine, {named, common.patience()});
  print(common, StatusReport{survey});
  return survey.is_healthy() ? exit_ok : exit_differs;
}

}  // namespace mcd::cli
