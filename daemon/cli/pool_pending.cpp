#include "daemon/cli/pool_pending.hpp"

#include <fmt/core.h>

#include "daemon/cli/output.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::cli {
namespace {

std::string_view change_to(const diff::PathDifference& path) {
  return path.before.type == "absent" ? "added" : path.after.type == "absent" ? "removed" : "changed";
}

std::string listed(const std::vector<rendering::Action>& actions) {
  std::vector<std::string> words;
  words.reserve(actions.size());
  for (const auto& action : actions) words.push_back(describe(action));
  return words.empty() ? "no reload, restart, drain or reboot" : text::joined(words, ", ");
}

}  // namespace

void print_pending(const pool::Pending& pending) {
  const auto heading = fmt::format("  pending for {} at {}", counted(pending.nodes.size(), "node"), pending.from);
  if (!pending.error.empty()) return print_line(fmt::format("{}: unknown; {}", heading, pending.error), Colour::yellow);
  const auto& difference = pending.difference;
  print_line(difference.refusal.empty()
                 ? fmt::format("{}: {} will drain, and {} will reboot", heading, pending.drains, pending.reboots)
                 : fmt::format("{}: each will refuse it; {}", heading, pool::fit_to_show(difference.refusal)));
  const auto print_change = [&](const std::string& what, const std::string& subject) {
    const auto& names = pending.sources.at(subject);
    print_line(fmt::format("    {} [{}]", what, names.empty() ? "in no MachineConfig now" : text::joined(names, ", ")));
  };
  for (const auto& path : difference.paths) print_change(fmt::format("{} {}", change_to(path), path.path), path.path);
  for (const auto& field : difference.fields)
    print_change(fmt::format("changed {}: {}", field.field, describe(field, "")), field.field);
  if (pending.changes_image) print_line("    changed the layered image");
  if (!pending.removed.empty()) print_line("    no longer in the pool: " + text::joined(pending.removed, ", "));
  if (difference.refusal.empty()) print_line("    needs:  " + listed(difference.actions));
  if (pending.for_upstream) print_line("    under machine-config-daemon: " + listed(*pending.for_upstream));
}

nlohmann::json pending_json(const pool::Pending& pending) {
  using nlohmann::json;
  json result{{"from", pending.from}, {"nodes", pending.nodes}, {"error", text_json(pending.error)}};
  if (!pending.error.empty()) return result;
  const auto& difference = pending.difference;
  result.update({{"paths", json::array()},
                 {"fields", json::array()},
                 {"changesImage", pending.changes_image},
                 {"removedMachineConfigs", pending.removed},
                 {"refusal", text_json(pool::fit_to_show(difference.refusal))},
                 {"actions", plan::actions_json(difference.actions)},
                 {"upstreamActions", pending.for_upstream ? plan::actions_json(*pending.for_upstream) : json()},
                 {"drainCount", pending.drains},
                 {"rebootCount", pending.reboots}});
  for (const auto& path : difference.paths) {
    result["paths"].push_back(
        {{"path", path.path}, {"change", change_to(path)}, {"machineConfigs", pending.sources.at(path.path)}});
  }
  for (const auto& field : difference.fields) {
    result["fields"].push_back(field_json(field));
    result["fields"].back()["machineConfigs"] = pending.sources.at(field.field);
  }
  return result;
}

}  // namespace mcd::cli
