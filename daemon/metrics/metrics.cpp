#include "daemon/metrics/metrics.hpp"

#include <array>
#include <cctype>
#include <ctime>
#include <initializer_list>

#include "daemon/runtime/text.hpp"

namespace mcd::metrics {
namespace {

struct Family {
  std::string_view name;
  std::string_view type;
  std::string_view help;
};

constexpr Family drift_findings{"mcd_agent_drift_findings", "gauge", "Differences between the disk and the config."};
constexpr Family update_hold{"mcd_agent_hold", "gauge",
                             "1 while an annotation, a hook, a window or a pause holds the update."};
constexpr Family agent_info{"mcd_agent_info", "gauge", "The agent's version."};
constexpr Family unknown_release{"mcd_agent_unknown_release", "gauge", "1 for a config of a newer OpenShift."};
constexpr Family rolled_back{"mcd_agent_rollback", "gauge", "1 while the last update stands as failed and taken back."};
constexpr Family config_drift{"mcd_config_drift", "gauge", "Unix time at which drift was found, or 0."};
constexpr Family host_os{"mcd_host_os_and_version", "gauge", "The host's operating system."};
constexpr Family kubelet_state{"mcd_kubelet_state", "gauge", "Consecutive failed health probes of the kubelet."};
constexpr Family packages{"mcd_local_unsupported_packages", "gauge", "Package changes that no extension explains."};
constexpr Family pivot_errors{"mcd_pivot_errors_total", "gauge", "Failed OS updates since the last good one."};
constexpr Family reboots_failed{"mcd_reboots_failed_total", "counter", "Reboots that failed."};
constexpr Family node_state{"mcd_state", "gauge", "Unix time at which the node's state was set."};
constexpr Family update_state{"mcd_update_state", "gauge", "Unix time at which the last update ended."};
constexpr std::array families = {drift_findings, update_hold, agent_info,    rolled_back, unknown_release,
                                 config_drift,   host_os,     kubelet_state, packages,    pivot_errors,
                                 reboots_failed, node_state,  update_state};

constexpr std::size_t longest_label = 512;

std::string labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  std::string rendered;
  for (const auto& [name, value] : pairs) {
    rendered.append(rendered.empty() ? "{" : ",").append(name).append("=\"");
    for (const char c : text::truncated(text::printable(value), longest_label)) {
      if (c == '\\' || c == '"') rendered += '\\';
      rendered += c;
    }
    rendered += '"';
  }
  return rendered + "}";
}

}  // namespace

Metrics::Metrics() {
  for (const Family& family : {config_drift, kubelet_state, pivot_errors, reboots_failed}) series_[family.name][""] = 0;
}

void Metrics::set_host_os(std::string_view id, std::string_view version) {
  std::string upper;
  for (const unsigned char c : id) upper += static_cast<char>(std::toupper(c));
  series_[host_os.name] = {{labels({{"os", upper}, {"version", version}}), 1}};
}

void Metrics::set_version(std::string_view version) {
  series_[agent_info.name] = {{labels({{"version", version}}), 1}};
}

void Metrics::set_unknown_release(std::string_view release) {
  auto& series = series_[unknown_release.name];
  for (auto& earlier : series) earlier.second = 0;
  if (!release.empty()) series[labels({{"release", release}})] = 1;
}

void Metrics::set_state(std::string_view state, std::string_view reason) {
  series_[node_state.name] = {{labels({{"reason", reason}, {"state", state}}), std::time(nullptr)}};
}

void Metrics::set_update_state(std::string_view config, std::string_view error) {
  series_[update_state.name] = {{labels({{"config", config}, {"err", error}}), std::time(nullptr)}};
}

void Metrics::set_config_drift(bool drifted) {
  std::int64_t& since = series_[config_drift.name][""];
  if (!drifted || since == 0) since = drifted ? std::time(nullptr) : 0;
}

void Metrics::set_drift_findings(const DriftCounts& counts) {
  auto& series = series_[drift_findings.name];
  for (auto& earlier : series) earlier.second = 0;
  for (const auto& [key, count] : counts) {
    series[labels({{"kind", key.first}, {"severity", key.second}})] = static_cast<std::int64_t>(count);
  }
}

void Metrics::set_hold(Hold hold) {
  for (const auto& [each, name] :
       {std::pair(Hold::annotation, "annotation"), std::pair(Hold::before_drain, "before-drain"),
        std::pair(Hold::before_reboot, "before-reboot"), std::pair(Hold::window, "window"),
        std::pair(Hold::pause, "pause")}) {
    series_[update_hold.name][labels({{"by", name}})] = each == hold ? 1 : 0;
  }
}

// The alert outlasts a series that only vanishes, so one that has ended stays, at 0.
void Metrics::set_rollback(const std::optional<Rollback>& rollback) {
  constexpr std::array causes{"apply", "os", "trial"};
  constexpr std::size_t most_series = 8;
  auto& series = series_[rolled_back.name];
  for (auto& earlier : series) earlier.second = 0;
  if (!rollback) return;
  const auto key =
      labels({{"cause", causes.at(static_cast<std::size_t>(rollback->cause))}, {"config", rollback->config}});
  if (series.size() == most_series && !series.contains(key)) series.erase(series.begin());
  series[key] = 1;
}

void Metrics::pivot_failed() { ++series_[pivot_errors.name][""]; }
void Metrics::pivot_succeeded() { series_[pivot_errors.name][""] = 0; }
bool Metrics::has_pivot_errors() const { return series_.at(pivot_errors.name).at("") > 0; }
void Metrics::reboot_failed() { ++series_[reboots_failed.name][""]; }
void Metrics::set_kubelet_failures(int count) { series_[kubelet_state.name][""] = count; }

void Metrics::set_unsupported_packages(std::string_view node, std::size_t count) {
  series_[packages.name] = {{labels({{"node", node}}), static_cast<std::int64_t>(count)}};
}

std::string Metrics::render() const {
  std::string page;
  for (const Family& family : families) {
    const auto series = series_.find(family.name);
    if (series == series_.end() || series->second.empty()) continue;
    page.append("# HELP ").append(family.name).append(" ").append(family.help).append("\n");
    page.append("# TYPE ").append(family.name).append(" ").append(family.type).append("\n");
    for (const auto& [rendered, value] : series->second) {
      page.append(family.name).append(rendered).append(" ").append(std::to_string(value)).append("\n");
    }
  }
  return page;
}

}  // namespace mcd::metrics
