#include "daemon/cli/log.hpp"

#include <fmt/core.h>

#include <chrono>
#include <ctime>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/input.hpp"

namespace mcd::cli {
namespace {

std::int64_t parse_since(const std::string& written) {
  if (const auto age = text::parse_duration(written)) {
    return std::time(nullptr) - std::chrono::duration_cast<std::chrono::seconds>(*age).count();
  }
  const auto* end = written.data() + written.size();
  for (const char* form : {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d"}) {
    std::tm parts{};
    if (::strptime(written.c_str(), form, &parts) != end) continue;
    // timegm would take February 30 for a day in March.
    const int day = parts.tm_mday;
    if (const auto time = ::timegm(&parts); parts.tm_mday == day) return time;
  }
  throw std::runtime_error(
      fmt::format("--since {} is neither an age, such as 30m, 12h or 7d, nor a time in UTC, such as 2026-03-01 or "
                  "2026-03-01T04:30:00Z",
                  text::quoted(written)));
}

doctor::LogQuery log_query_of(const fsops::Root& root, const LogOptions& options) {
  doctor::LogQuery query{.only_this_boot = options.this_boot};
  if (options.last > 0) query.last = options.last;
  if (!options.since.empty()) query.since = parse_since(options.since);
  for (const auto& name : options.kinds) {
    const auto kind = store::kind_named(name);
    if (!kind) {
      throw std::runtime_error(
          fmt::format("--kind {} is none of apply, repair, rollback, reboot, trial, recovery, drift and state",
                      text::quoted(name)));
    }
    query.kinds.push_back(*kind);
  }
  query.paths = local::node_paths(root, options.paths);
  if (options.diff) query.diffs = secrets_of(options.show_secrets);
  return query;
}

std::string boot_heading(const std::string& boot_id, const std::string& this_boot) {
  if (boot_id.empty()) return "-- no known boot --";
  return fmt::format("-- boot {}{} --", boot_id, boot_id == this_boot ? ", this one" : "");
}

void print_log_entry(const doctor::LogEntry& entry) {
  const auto& event = entry.event;
  print_line(text::timestamp(event.time) + " " + store::headline_of(event),
             store::is_failure(event) ? Colour::red : Colour::bold);
  for (const auto& line : store::details_of(event)) print_line("    " + line);
  for (const auto& edit : entry.edits) {
    print_line(fmt::format("    the edited {} is kept at {}", edit.path, edit.copy));
    if (edit.difference) print_differences({*edit.difference});
  }
}

nlohmann::json target_json(const plan::TargetName& target) {
  if (target.config.empty()) return nullptr;
  return {{"config", target.config}, {"image", text_json(target.image)}};
}

nlohmann::json log_entry_json(const doctor::LogEntry& entry, const std::string& this_boot) {
  const auto& event = entry.event;
  nlohmann::json item;
  item["time"] = text::timestamp(event.time);
  item["firstTime"] = text::timestamp(event.first_time);
  item["count"] = event.count;
  item["bootId"] = text_json(event.boot_id);
  item["thisBoot"] = !this_boot.empty() && event.boot_id == this_boot;
  item["kind"] = to_string(event.kind);
  item["outcome"] = to_string(event.outcome);
  item["from"] = target_json(event.from);
  item["to"] = target_json(event.to);
  item["by"] = to_string(event.by.role);
  item["command"] = text_json(event.by.command);
  item["user"] = text_json(event.by.user);
  item["reason"] = text_json(event.reason);
  item["paths"] = event.paths;
  item["pathCount"] = event.path_count;
  item["actions"] = event.actions;
  item["inferred"] = entry.is_inferred;
  auto& edits = item["edits"] = nlohmann::json::array();
  for (const auto& edit : entry.edits) {
    auto& kept = edits.emplace_back();
    kept["path"] = edit.path;
    kept["copy"] = edit.copy;
    if (edit.difference) kept["difference"] = differences_json({*edit.difference}).front();
  }
  return item;
}

}  // namespace

nlohmann::json json_of(const LogReport& report) {
  const auto& node_log = report.log;
  nlohmann::json result;
  result["warnings"] = node_log.warnings;
  auto& entries = result["entries"] = nlohmann::json::array();
  for (const auto& entry : node_log.entries) entries.push_back(log_entry_json(entry, node_log.boot_id));
  return result;
}

void print_text(const LogReport& report) {
  const auto& node_log = report.log;
  std::string boot_id;
  for (const auto& entry : node_log.entries) {
    if (boot_id != entry.event.boot_id) print_line(boot_heading(entry.event.boot_id, node_log.boot_id), Colour::cyan);
    boot_id = entry.event.boot_id;
    print_log_entry(entry);
  }
  if (node_log.entries.empty()) print_line("no entries");
}

ExitCode run_log(const Common& common, const LogOptions& options) {
  const host::Machine machine(common.root, common.sysroot);
  const auto query = log_query_of(machine.root(), options);
  const auto node_log = doctor::read_node_log(machine, query);
  log::warn_each(node_log.warnings);
  if (query.only_this_boot && node_log.boot_id.empty()) {
    throw std::runtime_error(fmt::format("--boot needs a running node, and no systemd answers in {}", common.root));
  }
  print(common, LogReport{node_log});
  return exit_ok;
}

}  // namespace mcd::cli
