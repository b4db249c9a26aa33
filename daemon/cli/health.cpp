// The commands that report a node's health with no API server: `status` and `doctor`.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/diagnosis/logs.hpp"
#include "daemon/diagnosis/survey.hpp"
#include "daemon/host/log.hpp"
#include "daemon/host/text.hpp"
#include "daemon/state/settle.hpp"

namespace mcd::cli {
namespace {

using diagnosis::Problem;
using diagnosis::Survey;
using nlohmann::json;

Survey survey_for(const state::Machine& machine, const Options& options, bool thorough) {
  const auto named = options.config.empty() ? nullptr : read_config(options.config);
  return diagnosis::survey_node(machine, {named, options.patience(), thorough});
}

std::string phase_of(const Survey& survey) {
  constexpr std::array names{"scratch", "undo", "committed"};
  return survey.transaction ? names.at(static_cast<std::size_t>(*survey.transaction)) : "";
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
  }
  return list;
}

json history_json(const state::HistoryEntry& entry) {
  return {{"config", text_json(entry.header.config)},
          {"image", text_json(entry.header.image)},
          {"time", text::timestamp(entry.time)}};
}

json doctor_json(const Survey& survey) {
  return {{"healthy", survey.is_healthy()}, {"findings", problems_json(survey)}};
}

json status_json(const Survey& survey) {
  json status = doctor_json(survey);
  status.update({{"version", MCD_VERSION},
                 {"daemon", survey.has_daemon},
                 {"current", nullptr},
                 {"previous", survey.previous ? history_json(*survey.previous) : json()},
                 {"lastResult", nullptr},
                 {"transaction", text_json(phase_of(survey))},
                 {"owed", survey.owed ? actions_json(survey.owed->actions) : json::array()},
                 {"deployments", json::array()},
                 {"history", json::array()}});
  if (const auto& current = survey.current) {
    status["current"] = {{"config", current->config->name},
                         {"image", text_json(current->image)},
                         {"controllerVersion", text_json(current->config->controller_version)}};
  }
  if (const auto& result = survey.result) {
    status["lastResult"] = {{"outcome", to_string(result->outcome)},
                            {"config", result->config},
                            {"reason", text_json(result->reason)},
                            {"time", text::timestamp(survey.result_time)}};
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

void print_row(std::string label, const std::vector<std::string>& values) {
  constexpr std::size_t width = 20;
  for (const auto& value : values.empty() ? std::vector<std::string>{"none"} : values) {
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
  const bool has_version = current && !current->config->controller_version.empty();
  print_row("current config:", {current ? with_image(current->config->name, current->image) : "unknown"});
  print_row("controller version:", {has_version ? current->config->controller_version : "unknown"});
  print_row("previous config:", {previous ? with_image(previous->header.config, previous->header.image) : "none"});
  print_row("daemon:", {survey.has_daemon ? "running" : "not running"});
  print_row("last result:", {result ? std::string(to_string(result->outcome)) + ": " + result->config + " at " +
                                          text::timestamp(survey.result_time)
                                    : "none"});
  if (result && !result->reason.empty()) print_row("reason:", {result->reason});
  print_row("transaction:", {survey.is_busy       ? "unknown"
                             : survey.transaction ? "unfinished, in phase " + phase_of(survey)
                                                  : "none"});
  std::vector<std::string> rows;
  const auto owed = survey.owed.value_or(state::Owed());
  for (const auto& action : owed.actions) rows.push_back(state::describe(action));
  print_row("owed:", std::exchange(rows, {}));
  for (const auto& each : survey.deployments) {
    rows.push_back(role_of(each) + " " + each.checksum.substr(0, 12) + "." + std::to_string(each.serial) + " " +
                   each.image + (each.version.empty() ? "" : " (" + each.version + ")"));
  }
  print_row("deployments:", std::exchange(rows, {}));
  for (auto entry = survey.history.rbegin(); entry != survey.history.rend(); ++entry) {
    rows.push_back(text::timestamp(entry->time) + " " + with_image(entry->header.config, entry->header.image));
  }
  print_row("history:", rows);
}

void print_problem(const Problem& problem) {
  print_line((problem.is_warning ? "warning [" : "error [") + problem.check + "] " + problem.message,
             problem.is_warning ? Colour::yellow : Colour::red);
}

void print_verdict(const Survey& survey, const std::string& advice) {
  const auto& problems = survey.problems;
  const std::size_t warnings =
      std::count_if(problems.begin(), problems.end(), [](const Problem& each) { return each.is_warning; });
  if (survey.is_healthy()) {
    print_line("healthy" + (warnings == 0 ? "" : ", with " + counted(warnings, "warning")), Colour::green);
  } else {
    print_line("not healthy: " + counted(problems.size() - warnings, "error") + advice, Colour::bold);
  }
}

json managed_paths_json(const state::Plan& plan) {
  json list = json::array();
  for (const auto& [physical, entry] : plan.desired) {
    const auto version = diagnosis::version_in(*plan.target.config, entry);
    list.push_back({{"path", entry.path}, {"physical", physical}, {"wanted", summary_json(summary_of(version))}});
  }
  return list;
}

// Only what the commands would print, and scrubbed logs. No config, backup or kept edit is ever copied.
std::string make_bundle(const fsops::Root& root, Survey survey) {
  const diagnosis::Scrubber scrubber(root, survey.configs);
  std::vector<diagnosis::PathDifference> drift;
  diagnosis::attempt(survey.problems, {"drift", "", "", "run `mcd-agent --once --diff`", true}, [&] {
    if (survey.validation) drift = drift_differences(root, *survey.validation, diagnosis::Secrets::withhold);
  });
  for (auto& difference : drift) {
    // A secret may have been pasted into an ordinary file.
    if (scrubber.scrubbed(difference.diff) == difference.diff) continue;
    difference.content = diagnosis::PathDifference::Content::withheld;
    difference.diff = difference.before.sha256 = difference.after.sha256 = "";
  }
  auto members = diagnosis::collect_logs(root, scrubber);
  members.push_back({"status.json", json_text(status_json(survey))});
  members.push_back({"drift.json", json_text(differences_json(drift))});
  if (survey.validation) members.push_back({"paths.json", json_text(managed_paths_json(*survey.validation))});
  if (survey.ledger) members.push_back({"ledger.json", state::encode(*survey.ledger)});
  return diagnosis::make_archive("mcd-agent-bundle", members);
}

// Never over an existing file, whose mode or owner could let others read it.
void write_bundle(const std::string& path, const std::string& bundle) {
  const fsops::Fd file(fsops::must(
      "create the bundle", path, [&] { return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); }));
  try {
    fsops::write_all(file.get(), path, bundle);
    fsops::flush(file.get(), path);
  } catch (const fsops::Error&) {
    ::unlink(path.c_str());
    throw;
  }
  log::info("wrote " + path + "; secrets are withheld, but read it before you share it");
}

}  // namespace

ExitCode run_status(const Options& options) {
  const auto survey = survey_for(state::Machine(options.root, options.sysroot), options, false);
  if (options.wants_json()) {
    print_json(status_json(survey));
  } else {
    print_state(survey);
    for (const auto& problem : survey.problems) print_problem(problem);
    print_verdict(survey, "; `mcd-agent doctor` has the remedies");
  }
  return survey.is_healthy() ? exit_ok : exit_differs;
}

ExitCode run_doctor(const Options& options) {
  const bool streams = options.bundle == "-";
  if (streams && ::isatty(STDOUT_FILENO) == 1)
    throw std::runtime_error("--bundle - needs a pipe or a file, not a terminal");
  const state::Machine machine(options.root, options.sysroot);
  const auto survey = survey_for(machine, options, true);
  if (streams) {
    print_bytes(make_bundle(machine.root(), survey));
  } else if (options.wants_json()) {
    print_json(doctor_json(survey));
  } else {
    for (const auto& problem : survey.problems) {
      print_problem(problem);
      print_line("  remedy: " + problem.remedy);
    }
    print_verdict(survey, "");
  }
  // After the findings, which matter most when the disk is too full for the bundle.
  if (!streams && !options.bundle.empty()) write_bundle(options.bundle, make_bundle(machine.root(), survey));
  return survey.is_healthy() ? exit_ok : exit_differs;
}

}  // namespace mcd::cli
