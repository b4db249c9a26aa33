#include "daemon/node/drift_monitor.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "daemon/node/advice.hpp"
#include "daemon/node/facts.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/update/records.hpp"

namespace mcd::node {
namespace {

using Severity = plan::Finding::Severity;

constexpr std::size_t max_event_bytes = 1000;
// Stray links can have any name, and drift can last for months.
constexpr std::size_t most_drifted_paths = 1000;
// No event tells of a mount, or of a write through another hard link or through mmap. The last need not even change the
// file's times, so a sweep compares the contents.
constexpr auto sweep_interval = std::chrono::minutes(2);

std::string remedy_for(const Findings& findings) {
  if (std::any_of(findings.begin(), findings.end(), is_of_the_os)) {
    return fmt::format(". Next: to apply the config again and reboot, {}; on the node, `mcd-agent doctor` says more",
                       advice::how_to_request("force"));
  }
  return fmt::format(
      ". Next: to put this right with no reboot, {}; on the node, `mcd-agent --once --diff` shows the edits, and "
      "`mcd-agent repair` does the same",
      advice::how_to_request("repair"));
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

// With no findings, the drift has ended.
update::TrailEntry drift_entry(const plan::Target& current, const Findings& findings, const std::string& opening) {
  using Entry = update::TrailEntry;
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
          .paths = {paths.begin(), paths.end()}};
}

}  // namespace

DriftMonitor::DriftMonitor(const update::Machine& machine, Events& events, metrics::Metrics& metrics, bool strict,
                           Attribution::Keep keep)
    : machine_(machine),
      events_(events),
      metrics_(metrics),
      strict_(strict),
      watch_(machine.root(), [this](const WriterWatch::News& news) { attribution_.take(news); }),
      attribution_(machine.root(), watch_.watched(), keep) {
  watch({});
}

std::set<std::string> DriftMonitor::records() const {
  return {paths::current_config,
          paths::current_image,
          paths::settings,
          paths::force_file,
          update::records::pending,
          update::records::trial,
          machine_.transaction().journal_path(fsops::Transaction::Phase::undo)};
}

bool DriftMonitor::watch(const plan::Plan& validation) {
  return watch_.cover(paths_to_watch(machine_.root(), validation, records()));
}

DriftMonitor::Sight DriftMonitor::sight_of(const Findings& findings) const {
  Sight sight;
  for (const auto& finding : findings) {
    if (!is_of_the_os(finding)) sight.push_back(fmt::format("{} {}", to_string(finding.severity), finding.message));
  }
  for (const auto& path : records()) {
    const auto node = machine_.root().inspect(path);
    sight.push_back(fmt::format("{} {} {} {}", node.device, node.inode, node.size, node.modified_ns));
  }
  return sight;
}

void DriftMonitor::schedule_sweep() {
  is_sweep_due_ = false;
  sweep_timer_ = loop::Source::after(sweep_interval, [this] { is_sweep_due_ = true; });
}

// It takes no lock and reports nothing. News only leads to a check, which does both, and may cost API requests.
bool DriftMonitor::sweep_finds_news() {
  schedule_sweep();
  if (!checked_ || state_ == State::paused) return false;
  try {
    const auto plan = plan::validate(machine_.root(), machine_.os(), *checked_, plan::Check::paths);
    // A mount puts other directories in the place of the watched ones.
    const bool has_new_watches = watch(plan);
    const auto earlier = std::exchange(sight_, sight_of(plan.findings));
    return has_new_watches || earlier != sight_;
  } catch (const std::exception&) {
    return true;
  }
}

Findings DriftMonitor::check(const plan::Target& current, plan::Check scope) {
  attribution_.start_look();
  checked_ = current;
  sight_.clear();
  schedule_sweep();
  auto plan = plan::validate(machine_.root(), machine_.os(), current, scope);
  if (watch(plan)) {
    // An edit between that look and the new watches would go unseen.
    std::erase_if(plan.findings, std::not_fn(is_of_the_os));
    const auto again = plan::validate(machine_.root(), machine_.os(), current, plan::Check::paths).findings;
    plan.findings.insert(plan.findings.begin(), again.begin(), again.end());
  }
  sight_ = sight_of(plan.findings);
  watch_.catch_up();
  attribution_.explain(plan.findings, watch_.writers());
  if (state_ == State::unused) log::warn_each(plan.warnings);
  if (std::exchange(state_, State::started) != State::started) {
    events_.normal("ConfigDriftMonitorStarted",
                   "Config Drift Monitor started, watching against " + current.config->name);
  }
  return std::move(plan.findings);
}

void DriftMonitor::pause_for(const plan::Target& target) {
  state_ = State::paused;
  events_.normal("ConfigDriftMonitorStopped", "Config Drift Monitor stopped, to apply " + target.config->name);
}

bool DriftMonitor::degrades(const plan::Finding& finding) const {
  return finding.severity == Severity::degrade || (strict_ && finding.severity == Severity::strict);
}

void DriftMonitor::publish(const plan::Target& current, const Findings& findings) {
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
  if (!degrading.empty()) machine_.trail().record(drift_entry(current, degrading, ""));
  if (!tolerated.empty()) machine_.trail().record(drift_entry(current, tolerated, "tolerated: "));
  if (seen.empty() && !published_.empty()) {
    const auto paths = std::exchange(drifted_paths_, {});
    machine_.trail().record({.kind = update::TrailEntry::Kind::drift,
                             .outcome = update::TrailEntry::Outcome::ended,
                             .to = current.name(),
                             .paths = {paths.begin(), paths.end()}});
  }
  published_ = std::move(seen);
  metrics_.set_drift_findings(counts);
  metrics_.set_config_drift(
      std::any_of(findings.begin(), findings.end(), [&](const auto& each) { return degrades(each); }));
  if (!degrading.empty()) events_.warning("ConfigDriftDetected", drift_reason(current, degrading, max_event_bytes));
  if (!tolerated.empty()) events_.warning("ConfigDriftTolerated", drift_reason(current, tolerated, max_event_bytes));
}

std::string DriftMonitor::refusal(const plan::Target& current, Findings findings) const {
  std::erase_if(findings, [&](const auto& finding) { return !degrades(finding); });
  return findings.empty() ? "" : drift_reason(current, findings, max_reason_bytes);
}

std::string DriftMonitor::refusal_before(const plan::Plan& update, const plan::Target& current,
                                         plan::Check scope) const {
  auto validation = plan::validate(machine_.root(), machine_.os(), current, scope, update.target.config);
  std::erase_if(validation.findings, [&](const auto& finding) { return plan::is_moot(finding, validation, update); });
  attribution_.repeat(validation.findings);
  return refusal(current, std::move(validation.findings));
}

bool DriftMonitor::has_changed() {
  if (is_sweep_due_) {
    if (sweep_finds_news()) is_time_to_look_ = true;
    ::malloc_trim(0);
  }
  if (watch_.changed() && !timer_) {
    const auto delay = std::chrono::ceil<loop::Duration>(debounce_.delay(Debounce::Clock::now()));
    timer_ = loop::Source::after(delay, [this] { is_time_to_look_ = true; });
  }
  return is_time_to_look_;
}

void DriftMonitor::forget_news() {
  timer_.reset();
  is_time_to_look_ = false;
  // A directory that has appeared needs a watch even if the next check fails, or the mending would go unseen.
  if (watch_.forget()) watch_.cover(watch_.watched());
}

}  // namespace mcd::node
