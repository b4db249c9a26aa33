#include "daemon/cli/output.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "daemon/host/text.hpp"
#include "daemon/state/settle.hpp"

namespace mcd::cli {
namespace {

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

std::string causes_of(const rendering::Action& action) {
  constexpr std::size_t listed = 5;
  auto causes = action.causes;
  if (causes.size() > listed) {
    causes.resize(listed);
    causes.back() += " and " + std::to_string(action.causes.size() - listed) + " more";
  }
  return causes.empty() ? "" : " (for " + text::joined(causes, ", ") + ")";
}

}  // namespace

void print_bytes(std::string_view bytes) { fsops::write_all(STDOUT_FILENO, "to standard output", bytes); }

void print_line(std::string_view line, Colour colour) {
  constexpr std::array codes{"", "\033[31m", "\033[32m", "\033[33m", "\033[36m", "\033[1m"};
  const auto text = text::printable(line);
  const bool coloured = colour != Colour::none && wants_colour();
  print_bytes(coloured ? codes.at(static_cast<std::size_t>(colour)) + text + "\033[0m\n" : text + "\n");
}

// As ASCII, so that no character in a name can act on a terminal.
void print_json(const json& value) { print_bytes(value.dump(2, ' ', true, json::error_handler_t::replace) + "\n"); }

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

void print_changes(const state::Plan& plan) {
  constexpr std::array colours{Colour::green, Colour::yellow, Colour::cyan, Colour::red};
  for (const auto& change : plan.changes) {
    print_line(padded(to_string(change.verb)) + change.entry.path + (change.overwrites_edit ? " (edited by hand)" : ""),
               colours.at(static_cast<std::size_t>(change.verb)));
  }
  for (const auto& mismatch : plan.os_mismatches) {
    print_line(padded("os") + mismatch.kind + ": from " + text::quoted(mismatch.found) + " to " +
                   text::quoted(mismatch.expected),
               Colour::yellow);
  }
}

void print_actions(std::string_view heading, const std::vector<rendering::Action>& actions) {
  if (!actions.empty()) print_line(heading, Colour::bold);
  for (const auto& action : actions) print_line("  " + state::describe(action) + causes_of(action));
}

json findings_json(const std::vector<state::Finding>& findings) {
  json list = json::array();
  for (const auto& finding : findings) {
    list.push_back({{"path", finding.path},
                    {"kind", finding.kind},
                    {"expected", finding.expected},
                    {"found", finding.found},
                    {"message", finding.message},
                    {"severity", to_string(finding.severity)}});
    if (!finding.unit.empty()) list.back()["unit"] = finding.unit;
  }
  return list;
}

json actions_json(const std::vector<rendering::Action>& actions) {
  json list = json::array();
  for (const auto& action : actions) {
    list.push_back({{"type", to_string(action.type)}, {"causes", action.causes}});
    if (!action.service.empty()) list.back()["service"] = action.service;
  }
  return list;
}

json plan_json(const state::Plan& plan) {
  json result{{"config", plan.target.config->name},
              {"previous", plan.previous ? json(plan.previous->config->name) : json()},
              {"changes", json::array()},
              {"os", json::array()},
              {"actions", actions_json(plan.actions)}};
  for (const auto& change : plan.changes) {
    result["changes"].push_back(
        {{"path", change.entry.path}, {"change", to_string(change.verb)}, {"edited", change.overwrites_edit}});
  }
  for (const auto& mismatch : plan.os_mismatches) {
    result["os"].push_back({{"kind", mismatch.kind}, {"from", mismatch.found}, {"to", mismatch.expected}});
  }
  return result;
}

}  // namespace mcd::cli
