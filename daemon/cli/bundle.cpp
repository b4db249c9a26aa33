#include "daemon/cli/bundle.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "daemon/cli/log.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/status.hpp"
#include "daemon/doctor/logs.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"
#include "daemon/secrets/words.hpp"

namespace mcd::cli {
namespace {

using nlohmann::json;

constexpr std::string_view fields_without_content =
    // Paths, and what `ls -l` says of them but for sizes and targets.
    " path paths physical copy directories pathCount type mode owner uid gid unit units service causes field"
    // The agent's own words and counts.
    " format version healthy daemon check severity remedy kind content fromImage outcome transaction stage boots role"
    " actions count inferred original osDefault fromCluster"
    // The OS and the cluster.
    " image checksum serial controllerVersion"
    // When, and by whom.
    " time firstTime changed changedIsUpperBound bootId thisBoot by command user pid program executable loginUid"
    " loginUser writerUnknown ";

// No rule can tell whether free text quotes a file, and a size or a hash gives a short one away. So a report passes
// here with only the fields that are known to hold none of those. A new field is withheld until it is listed.
struct ContentFilter {
  // A withheld string becomes "[withheld]", and any other value null.
  void apply(nlohmann::json& value, const std::string& field = "") {
    if (value.is_structured()) {
      for (auto item = value.begin(); item != value.end(); ++item) apply(*item, value.is_object() ? item.key() : field);
    } else if (field == "config" && value.is_string()) {
      value = without_digest(value.get<std::string>());
    } else if (!secrets::is_among(field, fields_without_content)) {
      value = value.is_string() ? nlohmann::json(secrets::withheld_mark) : nlohmann::json();
    }
  }

  // A config with no name of its own is named after a digest of its content.
  std::string without_digest(const std::string& config) {
    constexpr std::size_t shortest_digest = 8;
    const auto start = config.find_last_not_of("0123456789abcdef") + 1;
    if (config.size() - start < shortest_digest || (is_in_cluster && config.starts_with("rendered-"))) return config;
    return fmt::format("{}#{}", config.substr(0, start), numbers.try_emplace(config, numbers.size() + 1).first->second);
  }

  // A cluster's names digest its pull secret too, so nothing can be guessed from them.
  bool is_in_cluster;
  std::map<std::string, std::size_t> numbers;  // So that a config has one name in all the reports.
};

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

std::map<std::string, json> reports_of(const host::Machine& machine, doctor::Survey& survey,
                                       const std::optional<secrets::Scrubber>& scrubber) {
  std::vector<diff::PathDifference> drift;
  doctor::attempt(survey.problems, {"drift", "", "", "run `mcd-agent --once --diff`", true}, [&] {
    if (survey.validation) drift = drift_differences(machine.root(), *survey.validation, diff::Secrets::withhold);
  });
  for (auto& difference : drift) withhold_diff(scrubber, difference);
  doctor::NodeLog node_log;
  doctor::attempt(survey.problems, {"trail", store::trail_path(), "", "remove it; it is only a report", true},
                  [&] { node_log = doctor::read_node_log(machine, {.diffs = diff::Secrets::withhold}); });
  for (auto& entry : node_log.entries) {
    for (auto& edit : entry.edits) {
      if (edit.difference) withhold_diff(scrubber, *edit.difference);
    }
  }
  std::map<std::string, json> reports;
  reports["status.json"] = json_of(StatusReport{survey});
  reports["drift.json"] = differences_json(drift);
  reports["log.json"] = json_of(LogReport{node_log});
  if (survey.validation) {
    reports["findings.json"] = findings_json(survey.validation->findings);
    reports["paths.json"] = managed_paths_json(*survey.validation);
  }
  if (survey.ledger) reports["ledger.json"] = json::parse(plan::encode(*survey.ledger));
  return reports;
}

}  // namespace

std::string make_bundle(const host::Machine& machine, doctor::Survey survey, Contents contents) {
  std::optional<secrets::Scrubber> scrubber;
  if (contents == Contents::scrubbed) {
    scrubber = secrets::scrubber_for(machine.root(), survey.configs, secrets::Reading::any_text);
  }
  auto members = scrubber ? doctor::collect_logs(machine.root(), *scrubber)
                          : doctor::absent_logs("a log can quote any file; --with-contents collects it");
  ContentFilter filter{survey.current && !survey.current->config->controller_version.empty()};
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
