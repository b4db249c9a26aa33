#include "daemon/drift/monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "daemon/lifecycle/advice.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/encoding.hpp"

namespace mcd::drift {
namespace {

using Severity = plan::Finding::Severity;

constexpr std::size_t max_event_bytes = 1000;
// Stray links can have any name, and drift can last for months.
constexpr std::size_t most_drifted_paths = 1000;

std::string remedy_for(const Findings& findings) {
  if (std::ranges::any_of(findings, is_of_the_os)) {
    return fmt::format(". Next: to apply the config again and reboot, {}; on the node, `mcd-agent doctor` says more",
                       lifecycle::advice::how_to_request("force"));
  }
  return fmt::format(
      ". Next: to put this right with no reboot, {}; on the node, `mcd-agent --once --diff` shows the edits, and "
      "`mcd-agent repair` does the same",
      lifecycle::advice::how_to_request("repair"));
}

// Upstream's opening words, every path with what differs as far as `limit` bytes allow, and the next step.
std::string drift_reason(const plan::Target& current, const Findings& findings, std::size_t limit) {
  const auto head = text::truncated(plan::drift_headline(current.config->name), 320) + ": ";
  const auto tail = remedy_for(findings);
  constexpr std::size_t room_for_count = 24;
  const auto room = limit - head.size() - tail.size() - room_for_count;

  // Every path is named briefly before any but the first is described in full.
  std::vector<std::string> parts;
  std::size_t used = 0;
  for (const auto& finding : findings) {
    const bool in_full = parts.empty() || is_of_the_os(finding);
    auto part = in_full ? text::truncated(finding.message, room / 2) + plan::change_note(finding.change, room / 2 - 2)
                        : text::printable(finding.path) + " (" + finding.kind + ")";
    if (used + part.size() + 2 > room) break;
    used += part.size() + 2;
    parts.push_back(std::move(part));
  }
  // What differs matters more than who changed it, so the notes get the room that the messages leave.
  const auto expand = [&](bool with_note) {
    for (std::size_t i = 1; i < parts.size(); ++i) {
      auto part = findings[i].message + (with_note ? plan::change_note(findings[i].change) : "");
      if (used - parts[i].size() + part.size() > room) return false;
      used += part.size() - parts[i].size();
      parts[i] = std::move(part);
    }
    return true;
  };
  if (parts.size() == findings.size() && expand(false)) expand(true);
  if (const auto rest = findings.size() - parts.size(); rest > 0) {
    parts.push_back("and " + std::to_string(rest) + " more");
  }
  return head + text::joined(parts, "; ") + tail;
}

// A program that makes the same edit again has a new time and process ID, so only its name counts.
std::string gist_of(const Findings& findings, std::string text = "") {
  for (const auto& finding : findings) {
    text += finding.message + "\n" + (finding.change && finding.change->writer ? finding.change->writer->program : "") +
            "\n";
  }
  return rendering::sha256_hex(text).substr(0, 16);
}

store::TrailEntry drift_entry(const plan::Target& current, const Findings& findings, const std::string& opening) {
  using Entry = store::TrailEntry;
  std::set<std::string> paths;
  std::vector<std::string> messages;
  for (const auto& finding : findings) {
    if (!is_of_the_os(finding)) paths.insert(finding.path);
    messages.push_back(finding.message + plan::change_note(finding.change));
  }
  return {.kind = Entry::Kind::drift,
          .outcome = Entry::Outcome::found,
          .to = current.name(),
          .reason = opening + text::joined(messages, "; "),
          .gist = gist_of(findings, opening),
          .paths = {paths.begin(), paths.end()}};
}

}  // namespace

Findings Monitor::check(const plan::Target& current, plan::Check scope) {
  auto plan = watch_.check(current, scope);
  if (state_ == State::unused) log::warn_each(plan.warnings);
  if (std::exchange(state_, State::started) != State::started) {
    events_.normal("ConfigDriftMonitorStarted",
                   "Config Drift Monitor started, watching against " + current.config->name);
  }
  return std::move(plan.findings);
}

void Monitor::pause_for(const plan::Target& target) {
  state_ = State::paused;
  watch_.pause();
  events_.normal("ConfigDriftMonitorStopped", "Config Drift Monitor stopped, to apply " + target.config->name);
}

bool Monitor::degrades(const plan::Finding& finding) const {
  return finding.severity == Severity::degrade || (strict_ && finding.severity == Severity::strict);
}

void Monitor::publish(const plan::Target& current, const Findings& findings) {
  metrics::Metrics::DriftCounts counts;
  std::set<std::string> seen;
  Findings degrading;
  Findings tolerated;
  for (const auto& finding : findings) {
    ++counts[{finding.kind, std::string(to_string(finding.severity))}];
    const auto key = finding.path + " " + finding.kind + " " + std::string(to_string(finding.severity));
    seen.insert(key);
    if (published_.contains(key)) continue;
    if (!is_of_the_os(finding) && drifted_paths_.size() < most_drifted_paths) drifted_paths_.insert(finding.path);
    log::warn(finding.message + plan::change_note(finding.change));
    (degrades(finding) ? degrading : tolerated).push_back(finding);
  }
  if (!degrading.empty()) node_.trail.record(drift_entry(current, degrading, ""));
  if (!tolerated.empty()) node_.trail.record(drift_entry(current, tolerated, "tolerated: "));
  if (seen.empty() && !published_.empty()) {
    const auto paths = std::exchange(drifted_paths_, {});
    node_.trail.record({.kind = store::TrailEntry::Kind::drift,
                        .outcome = store::TrailEntry::Outcome::ended,
                        .to = current.name(),
                        .paths = {paths.begin(), paths.end()}});
  }
  published_ = std::move(seen);
  metrics_.set_drift_findings(counts);
  metrics_.set_config_drift(std::ranges::any_of(findings, [&](const auto& each) { return degrades(each); }));
  if (!degrading.empty()) events_.warning("ConfigDriftDetected", drift_reason(current, degrading, max_event_bytes));
  if (!tolerated.empty()) events_.warning("ConfigDriftTolerated", drift_reason(current, tolerated, max_event_bytes));
}

std::optional<lifecycle::Blocked> Monitor::refusal(const plan::Target& current, Findings findings) const {
  std::erase_if(findings, [&](const auto& finding) { return !degrades(finding); });
  if (findings.empty()) return std::nullopt;
  return lifecycle::Blocked{.reason = drift_reason(current, findings, lifecycle::max_reason_bytes),
                            .gist = gist_of(findings)};
}

std::optional<lifecycle::Blocked> Monitor::refusal_before(const plan::Plan& update, const plan::Target& current,
                                                          plan::Check scope) const {
  auto validation = node_.disk.validate(current, scope, update.target.config);
  std::erase_if(validation.findings, [&](const auto& finding) { return plan::is_moot(finding, validation, update); });
  watch_.repeat_writers(validation.findings);
  return refusal(current, std::move(validation.findings));
}

}  // namespace mcd::drift
