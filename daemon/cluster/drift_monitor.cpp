#include "daemon/cluster/drift_monitor.hpp"

#include <algorithm>

#include "daemon/host/log.hpp"
#include "daemon/host/text.hpp"
#include "daemon/state/paths.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "systemd/install.hpp"

namespace mcd::cluster {
namespace {

using namespace std::chrono_literals;
using Severity = state::Finding::Severity;

constexpr std::size_t max_event_bytes = 1000;

std::string next_step(const Findings& findings) {
  const bool of_the_os =
      std::any_of(findings.begin(), findings.end(), [](const auto& each) { return each.path.empty(); });
  if (of_the_os) {
    return ". Next: run `mcd-agent doctor` on the node; creating " + state::paths::force_file +
           " applies the config again and reboots";
  }
  return ". Next: on the node, `mcd-agent --once --diff` shows the edits, and `mcd-agent repair` puts them right with "
         "no "
         "reboot";
}

}  // namespace

DriftMonitor::DriftMonitor(const state::Machine& machine, Events& events, Metrics& metrics, bool strict)
    : machine_(machine),
      events_(events),
      metrics_(metrics),
      strict_(strict),
      watch_(machine.root()),
      force_file_(machine.root().resolve(state::paths::force_file)) {
  watch_.cover(paths_to_watch({}, {}));
}

std::set<std::string> DriftMonitor::paths_to_watch(const state::DesiredState& desired,
                                                   const state::DriftPolicy& policy) const {
  using Phase = fsops::Transaction::Phase;
  const auto& root = machine_.root();
  std::set<std::string> spelled{state::paths::current_config, state::paths::current_image, state::paths::drift_policy,
                                state::paths::force_file, state::paths::owed};
  std::set<std::string> paths{machine_.transaction().journal_path(Phase::undo)};
  for (const auto& [physical, entry] : desired) {
    if (policy.rule_for(entry.path) == state::DriftPolicy::Rule::ignore || state::paths::is_rotated(entry.path))
      continue;
    paths.insert(physical);
    // A link on the way, such as /usr/local, can change too.
    for (auto above = fsops::parent_of(entry.path); physical != entry.path && above != "/";
         above = fsops::parent_of(above)) {
      spelled.insert(above);
    }
  }
  // A unit that should be disabled can be enabled under any target.
  const auto units = root.resolve(systemd::config_directory, fsops::Follow::all);
  paths.insert(units + "/");
  for (const auto& name : root.list(units)) {
    if (name.ends_with(".wants") || name.ends_with(".requires") || name.ends_with(".upholds")) {
      paths.insert(fsops::join(units, name) + "/");
    }
  }
  for (const auto& path : spelled) {
    try {
      paths.insert(root.resolve(path));
    } catch (const fsops::Error& error) {
      // It lies beyond a link that is not followed, and that link is watched.
      if (error.code() != ELOOP) throw;
    }
  }
  return paths;
}

Findings DriftMonitor::check(const state::Target& current, state::Check scope, const state::Config& next) {
  auto plan = state::validate(machine_, current, scope, next);
  if (watch_.cover(paths_to_watch(plan.desired, plan.drift_policy))) {
    // An edit between that look and the new watches would go unseen.
    const auto is_of_a_path = [](const state::Finding& finding) { return !finding.path.empty(); };
    std::erase_if(plan.findings, is_of_a_path);
    const auto again = state::validate(machine_, current, state::Check::paths, next).findings;
    plan.findings.insert(plan.findings.begin(), again.begin(), again.end());
  }
  if (!std::exchange(started_, true)) {
    for (const auto& warning : plan.warnings) log::warn(warning);
    events_.normal("ConfigDriftMonitorStarted",
                   "Config Drift Monitor started, watching against " + current.config->name);
  }
  return std::move(plan.findings);
}

bool DriftMonitor::degrades(const state::Finding& finding) const {
  return finding.severity == Severity::degrade || (strict_ && finding.severity == Severity::strict);
}

void DriftMonitor::publish(const state::Target& current, const Findings& findings) {
  Metrics::DriftCounts counts;
  std::set<std::string> seen;
  Findings degrading;
  Findings tolerated;
  for (const auto& finding : findings) {
    ++counts[{finding.kind, std::string(to_string(finding.severity))}];
    const auto key = finding.path + " " + finding.kind + " " + std::string(to_string(finding.severity));
    seen.insert(key);
    if (published_.contains(key)) continue;
    log::warn(finding.message);
    (degrades(finding) ? degrading : tolerated).push_back(finding);
  }
  published_ = std::move(seen);
  metrics_.set_drift_findings(counts);
  metrics_.set_config_drift(
      std::any_of(findings.begin(), findings.end(), [&](const auto& each) { return degrades(each); }));
  if (!degrading.empty()) events_.warning("ConfigDriftDetected", drift_reason(current, degrading, max_event_bytes));
  if (!tolerated.empty()) events_.warning("ConfigDriftTolerated", drift_reason(current, tolerated, max_event_bytes));
}

void DriftMonitor::let_settle() {
  const auto now = std::chrono::steady_clock::now();
  if (now - burst_start_ > 5s) {
    burst_start_ = now;
    burst_size_ = 0;
  }
  loop::sleep(++burst_size_ > 40 ? 1000ms : 25ms);
}

void DriftMonitor::forget_news() { watch_.forget(); }

std::string drift_reason(const state::Target& current, const Findings& findings, std::size_t limit) {
  const auto head = text::truncated(state::drift_headline(current), 320) + ": ";
  const auto tail = next_step(findings);
  constexpr std::size_t room_for_count = 24;
  const auto room = limit - head.size() - tail.size() - room_for_count;

  // Every path is named briefly before any but the first is described in full.
  std::vector<std::string> parts;
  std::size_t used = 0;
  for (const auto& finding : findings) {
    const bool in_full = parts.empty() || finding.path.empty();
    auto part = in_full ? text::truncated(finding.message, room / 2)
                        : text::printable(finding.path) + " (" + finding.kind + ")";
    if (used + part.size() + 2 > room) break;
    used += part.size() + 2;
    parts.push_back(std::move(part));
  }
  for (std::size_t i = 1; i < parts.size() && parts.size() == findings.size(); ++i) {
    if (used - parts[i].size() + findings[i].message.size() > room) break;
    used += findings[i].message.size() - parts[i].size();
    parts[i] = findings[i].message;
  }
  if (parts.size() < findings.size())
    parts.push_back("and " + std::to_string(findings.size() - parts.size()) + " more");
  return head + text::joined(parts, "; ") + tail;
}

}  // namespace mcd::cluster
