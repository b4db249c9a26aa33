#include "daemon/cli/bundle.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "daemon/cli/bundle_fields.hpp"
#include "daemon/cli/log.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/survey_output.hpp"
#include "daemon/doctor/logs.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"

namespace mcd::cli {
namespace {

using nlohmann::json;

json managed_paths_json(const plan::Plan& plan) {
  json list = json::array();
  for (const auto& [physical, entry] : plan.desired) {
    const auto version = diff::version_in(*plan.target.config, entry);
    list.push_back({{"path", entry.path}, {"physical", physical}, {"wanted", summary_json(summary_of(version))}});
  }
  return list;
}

// Without a scrubber no diff passes. With one, it finds a secret that was pasted into an ordinary file.
void withhold_diff(const std::optional<secrets::Scrubber>& scrubber, diff::PathDifference& difference) {
  using Content = diff::PathDifference::Content;
  if (scrubber ? scrubber->scrubbed(difference.diff) == difference.diff : difference.content == Content::same) return;
  difference.content = Content::withheld;
  difference.diff = difference.before.sha256 = difference.after.sha256 = "";
  difference.before.size = difference.after.size = std::nullopt;
}

std::map<std::string, json> reports_of(const update::Machine& machine, doctor::Survey& survey,
                                       const std::optional<secrets::Scrubber>& scrubber) {
  std::vector<diff::PathDifference> drift;
  doctor::attempt(survey.problems, {"drift", "", "", "run `mcd-agent --once --diff`", true}, [&] {
    if (survey.validation) drift = drift_differences(machine.root(), *survey.validation, diff::Secrets::withhold);
  });
  for (auto& difference : drift) withhold_diff(scrubber, difference);
  doctor::NodeLog node_log;
  doctor::attempt(survey.problems, {"trail", update::trail_path(), "", "remove it; it is only a report", true},
                  [&] { node_log = doctor::read_node_log(machine, {.diffs = diff::Secrets::withhold}); });
  for (auto& entry : node_log.entries) {
    for (auto& edit : entry.edits) {
      if (edit.difference) withhold_diff(scrubber, *edit.difference);
    }
  }
  std::map<std::string, json> reports;
  reports["status.json"] = status_json(survey);
  reports["drift.json"] = differences_json(drift);
  reports["log.json"] = log_json(node_log);
  if (survey.validation) {
    reports["findings.json"] = findings_json(survey.validation->findings);
    reports["paths.json"] = managed_paths_json(*survey.validation);
  }
  if (survey.ledger) reports["ledger.json"] = json::parse(plan::encode(*survey.ledger));
  return reports;
}

}  // namespace

std::string make_bundle(const update::Machine& machine, doctor::Survey survey, Contents contents) {
  std::optional<secrets::Scrubber> scrubber;
  if (contents == Contents::scrubbed) {
    scrubber = secrets::scrubber_for(machine.root(), survey.configs, secrets::Reading::any_text);
  }
  auto members = scrubber ? doctor::collect_logs(machine.root(), *scrubber)
                          : doctor::absent_logs("a log can quote any file; --with-contents collects it");
  ContentFilter filter(survey.current && !survey.current->config->controller_version.empty());
  for (auto& [name, report] : reports_of(machine, survey, scrubber)) {
    if (contents == Contents::none) filter.apply(report);
    members.push_back({name, json_text(report)});
  }
  return doctor::make_archive("mcd-agent-bundle", members);
}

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
}

}  // namespace mcd::cli
