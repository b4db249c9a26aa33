#include "daemon/cli/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "daemon/lint/policy_advice.hpp"
#include "daemon/plan/writers/change_record.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::cli {
namespace {

using diff::PathDifference;
using nlohmann::json;

bool wants_colour() {
  static const bool wanted = [] {
    const char* no_colour = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return (no_colour == nullptr || *no_colour == '\0') && (terminal == nullptr || std::string(terminal) != "dumb") &&
           ::isatty(STDOUT_FILENO) == 1;
  }();
  return wanted;
}

std::string padded(std::string_view word) { return "  " + std::string(word) + std::string(8 - word.size(), ' '); }

std::string causes_of(const rendering::Action& action, const fragments::Sources& sources) {
  // Whoever merges files wants to know every one that asks for it.
  const std::size_t listed =
      sources.empty() || action.type == rendering::Action::Type::drain ? 5 : action.causes.size();
  auto causes = action.causes;
  for (auto& cause : causes) cause += describe_sources(sources, cause);
  if (causes.size() > listed) {
    causes.resize(listed);
    causes.back() += fmt::format(" and {} more", action.causes.size() - listed);
  }
  return causes.empty() ? "" : fmt::format(" (for {})", text::joined(causes, ", "));
}

std::string coloured_line(const std::string& text, Colour colour) {
  constexpr std::array codes{"", "\033[31m", "\033[32m", "\033[33m", "\033[36m", "\033[1m"};
  const bool coloured = colour != Colour::none && wants_colour();
  return coloured ? codes.at(static_cast<std::size_t>(colour)) + text + "\033[0m\n" : text + "\n";
}

std::string printable_lines(std::string_view bytes) {
  std::string result;
  while (!bytes.empty()) {
    const auto end = std::min(bytes.find_first_of("\t\n"), bytes.size());
    result.append(text::printable(bytes.substr(0, end))).append(bytes.substr(end, 1));
    bytes.remove_prefix(std::min(end + 1, bytes.size()));
  }
  return result;
}

// A pipe often ends at a terminal too, so control characters are always escaped. patch would write the escapes into the
// file, so such a diff is set off with a bar, which makes patch skip it.
void print_diff(const std::string& diff) {
  const auto shown = printable_lines(diff);
  const std::string bar = shown == diff ? "" : "| ";
  if (!bar.empty())
    print_line("  control characters are escaped, so this is no patch; --output json has the exact one");
  std::string output;
  std::size_t number = 0;
  for (const auto& line : text::split(shown, '\n')) {
    constexpr std::array colours{Colour::red, Colour::green, Colour::cyan, Colour::none};
    const auto kind = std::min(std::string_view("-+@").find(line.front()), colours.size() - 1);
    output += coloured_line(bar + line, ++number <= 2 ? Colour::bold : colours.at(kind));
  }
  print_bytes(output);
}

std::string headline_of(const PathDifference& difference) {
  const auto& before = difference.before;
  const auto& after = difference.after;
  if (before.type == "absent") return fmt::format("added {}: {}", difference.path, cli::describe(after));
  if (after.type == "absent") return fmt::format("removed {}: {}", difference.path, cli::describe(before));
  const bool only_content = cli::describe(before) == cli::describe(after);
  return fmt::format("changed {}{}", difference.path,
                     only_content ? "" : fmt::format(": from {} to {}", cli::describe(before), cli::describe(after)));
}

std::string size_and_hash(const diff::Summary& summary) {
  if (!summary.size) return "nothing";
  return counted(*summary.size, "byte") + (summary.sha256.empty() ? "" : fmt::format(" (sha256 {})", summary.sha256));
}

}  // namespace

void print_bytes(std::string_view bytes) { fsops::write_all(STDOUT_FILENO, "to standard output", bytes); }

void print_line(std::string_view line, Colour colour) { print_bytes(coloured_line(text::printable(line), colour)); }

void print_content(std::string_view bytes) {
  ::isatty(STDOUT_FILENO) == 1 ? print_bytes(printable_lines(bytes)) : print_bytes(bytes);
}

// As ASCII, so that no character in a name can act on a terminal.
std::string json_text(const json& value) { return value.dump(2, ' ', true, json::error_handler_t::replace) + "\n"; }

void print_json(const json& value) { print_bytes(json_text(value)); }

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_changes(const plan::Plan& plan, const fragments::Sources& sources) {
  constexpr std::array colours{Colour::green, Colour::yellow, Colour::cyan, Colour::red};
  for (const auto& change : plan.changes) {
    print_line(padded(to_string(change.verb)) + change.entry.path +
                   (change.overwrites_edit ? " (edited by hand)" : "") +
                   describe_sources(sources, change.entry.unit.empty() || sources.contains(change.entry.path)
                                                 ? change.entry.path
                                                 : change.entry.unit),
               colours.at(static_cast<std::size_t>(change.verb)));
  }
  for (const auto& mismatch : plan.os_mismatches) {
    const auto change = mismatch.change.empty() ? fmt::format("from {} to {}", text::quoted(mismatch.found),
                                                              text::quoted(mismatch.expected))
                                                : mismatch.change;
    print_line(fmt::format("{}{}: {}", padded("os"), mismatch.kind, change), Colour::yellow);
  }
}

void print_actions(std::string_view heading, const std::vector<rendering::Action>& actions,
                   const fragments::Sources& sources) {
  if (!actions.empty()) print_line(heading, Colour::bold);
  for (const auto& action : actions) print_line("  " + rendering::describe(action) + causes_of(action, sources));
}

void print_advice(const std::vector<rendering::Action>& actions, const rendering::DisruptionPolicy& policy) {
  const auto rules = lint::rules_that_avoid_reboot(actions, policy);
  if (rules.empty()) return;
  print_line("with this in the spec of the MachineConfiguration, there would be no reboot:", Colour::bold);
  for (const auto& line : lint::policy_lines(rules)) print_line("  " + line, Colour::cyan);
}

std::string describe_sources(const fragments::Sources& sources, const std::string& subject) {
  const auto found = sources.find(subject);
  if (found == sources.end() || found->second.empty()) return "";
  std::vector<std::string> places;
  for (const auto& source : found->second) {
    places.push_back(fmt::format("{}{}:{}", source.is_removed ? "was in " : "", source.file, source.line));
  }
  return fmt::format(" [{}]", text::joined(places, ", "));
}

void print_difference_counts(const std::vector<PathDifference>& differences, const fragments::Sources& sources) {
  for (const auto& difference : differences) {
    const auto lines = text::split(difference.diff, '\n');
    // Less the header's line.
    const auto count = [&](char mark) {
      return std::ranges::count_if(lines, [&](const std::string& line) { return line.starts_with(mark); }) - 1;
    };
    const char* verb = difference.before.type == "absent"  ? "added"
                       : difference.after.type == "absent" ? "removed"
                                                           : "changed";
    std::string size = lines.empty() ? "" : fmt::format(" (+{} -{})", count('+'), count('-'));
    if (lines.empty() && difference.content != PathDifference::Content::same) {
      size = fmt::format(" ({})", to_string(difference.content));
    }
    print_line(fmt::format("{} {}{}{}", verb, difference.path, size, describe_sources(sources, difference.path)),
               Colour::yellow);
  }
}

void print_differences(const std::vector<PathDifference>& differences, const fragments::Sources& sources) {
  using Content = PathDifference::Content;
  for (const auto& difference : differences) {
    print_line(headline_of(difference) + describe_sources(sources, difference.path), Colour::yellow);
    if (difference.content == Content::text) print_diff(difference.diff);
    if (difference.content == Content::withheld) print_line("  the content is withheld; --show-secrets shows it");
    if (difference.content == Content::redacted) print_line("  the content is redacted, so there is no diff");
    if (difference.content == Content::binary || difference.content == Content::too_large) {
      print_line(fmt::format(
          "{}{} to {}", difference.content == Content::binary ? "  binary: from " : "  too large for a diff: from ",
          size_and_hash(difference.before), size_and_hash(difference.after)));
    }
  }
}

std::string describe(const diff::Summary& summary) {
  if (summary.type == "special") return "a device, FIFO or socket";
  return fmt::format("a {}{}{}{}", summary.type, summary.target.empty() ? "" : " to " + summary.target,
                     summary.mode.empty() ? "" : " with mode " + summary.mode,
                     summary.owner.empty() ? "" : " owned by " + summary.owner);
}

std::string describe(const diff::FieldDifference& field, std::string_view advice) {
  if (!field.before || !field.after) return fmt::format("the values are withheld{}", advice);
  std::vector<std::string> parts;
  if (!field.added.empty()) parts.push_back("added " + text::joined(field.added, " "));
  if (!field.removed.empty()) parts.push_back("removed " + text::joined(field.removed, " "));
  if (!parts.empty()) return text::joined(parts, "; ");
  const auto spelled = [](const std::string& value) { return value.empty() ? "unset" : text::quoted(value); };
  return fmt::format("from {} to {}", spelled(*field.before), spelled(*field.after));
}

json field_json(const diff::FieldDifference& field) {
  return {{"field", field.field},
          {"from", text_json(field.before.value_or(""))},
          {"to", text_json(field.after.value_or(""))},
          {"withheld", !field.before}};
}

json text_json(const std::string& text) { return text.empty() ? json() : json(text); }

json summary_json(const diff::Summary& summary) {
  return {{"type", summary.type},
          {"mode", text_json(summary.mode)},
          {"owner", text_json(summary.owner)},
          {"target", text_json(summary.target)},
          {"size", summary.size ? json(*summary.size) : json()},
          {"sha256", text_json(summary.sha256)}};
}

json differences_json(const std::vector<PathDifference>& differences) {
  json list = json::array();
  for (const auto& difference : differences) {
    list.push_back({{"path", difference.path},
                    {"from", summary_json(difference.before)},
                    {"to", summary_json(difference.after)},
                    {"content", to_string(difference.content)},
                    {"diff", text_json(difference.diff)}});
  }
  return list;
}

json advice_json(const std::vector<rendering::Action>& actions, const rendering::DisruptionPolicy& policy) {
  const auto rules = lint::rules_that_avoid_reboot(actions, policy);
  if (rules.empty()) return {};
  json files = json::array();
  for (const auto& [path, type, services, caveat] : rules) {
    json& list = files.emplace_back(json{{"path", path}})["actions"];
    if (type == "None") list.push_back({{"type", type}});
    for (const std::string_view service : services) {
      if (!service.empty()) list.push_back({{"type", type}, {text::lowercase(type), {{"serviceName", service}}}});
    }
  }
  return {{"nodeDisruptionPolicy", {{"files", std::move(files)}}}};
}

void add_sources(json& result, const fragments::Sources& sources) {
  if (sources.empty()) return;
  const auto add = [&](json& item, const json& subject) {
    const auto found = sources.find(subject.get<std::string>());
    if (found == sources.end()) return;
    for (const auto& source : found->second) {
      json& own = item["sources"].emplace_back();
      own["for"] = subject;
      own["file"] = source.file;
      own["line"] = source.line;
      own["config"] = text_json(source.config);
      own["removed"] = source.is_removed;
    }
  };
  for (const char* list : {"paths", "changes", "fields", "generated", "actions"}) {
    if (!result.contains(list)) continue;
    for (json& item : result[list]) {
      item["sources"] = json::array();
      if (item.contains("causes")) {
        for (const json& cause : item["causes"]) add(item, cause);
      } else {
        add(item, item[item.contains("field") ? "field" : "path"]);
      }
    }
  }
}

json edits_json(const std::vector<store::KeptEdit>& edits) {
  json list = json::array();
  for (const auto& edit : edits) list.push_back({{"path", edit.path}, {"copy", edit.location}});
  return list;
}

json findings_json(const std::vector<plan::Finding>& findings) {
  json list = json::array();
  for (const auto& finding : findings) {
    list.push_back({{"path", finding.path},
                    {"kind", finding.kind},
                    {"expected", finding.expected},
                    {"found", finding.found},
                    {"message", finding.message},
                    {"severity", to_string(finding.severity)}});
    if (!finding.unit.empty()) list.back()["unit"] = finding.unit;
    if (finding.is_from_image) list.back()["fromImage"] = true;
    plan::add_change_json(list.back(), finding.change);
  }
  return list;
}

void print_gaps(const std::vector<plan::Gap>& gaps, std::string_view verb) {
  constexpr std::size_t most_listed = 10;
  std::map<std::pair<bool, plan::Gap::Reason>, std::vector<std::string_view>> groups;
  for (const auto& gap : gaps) groups[{gap.path.empty(), gap.reason}].emplace_back(gap.subject());
  for (const auto& [group, subjects] : groups) {
    const auto [is_of_fields, reason] = group;
    const bool is_listed = is_of_fields || subjects.size() <= most_listed || reason == plan::Gap::Reason::other_length;
    const bool is_in_part = !plan::leaves_nothing(reason) && !plan::is_only_of_updates(reason);
    print_line(fmt::format("{} not {}{}, because {}{}", counted(subjects.size(), is_of_fields ? "field" : "path"), verb,
                           is_in_part ? " in full" : "", text_of(reason).explanation,
                           is_listed ? ":" : "; --output json lists them"),
               Colour::cyan);
    if (!is_listed) continue;
    for (const auto subject : subjects) print_line(fmt::format("  {}", subject));
  }
}

std::string exceptions_among(const std::vector<plan::Gap>& gaps, std::string_view verb) {
  const std::size_t count = gaps.size() - std::ranges::count_if(gaps, plan::is_routine);
  return count == 0 ? "" : fmt::format(", except for {} not {}", counted(count, "part"), verb);
}

}  // namespace mcd::cli
