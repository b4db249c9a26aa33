#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cli/commands.hpp"
#include "daemon/diff/config_difference.hpp"
#include "daemon/plan/coverage/gap.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/store/steps.hpp"
#include "rendering/fragments/sources.hpp"

// Standard output. A failed write throws, so that a full disk or a closed pipe never passes for success.
namespace mcd::cli {

enum class Colour { none, red, green, yellow, cyan, bold };

// One line, with control characters escaped. Coloured only on a terminal, and not with NO_COLOR.
void print_line(std::string_view line, Colour colour = Colour::none);
void print_bytes(std::string_view bytes);
// As it is, except on a terminal: there control characters other than tabs and newlines are escaped.
void print_content(std::string_view bytes);
void print_json(const nlohmann::json& value);
std::string json_text(const nlohmann::json& value);

inline diff::Secrets secrets_of(bool are_shown) { return are_shown ? diff::Secrets::show : diff::Secrets::withhold; }

// "1 path", "2 paths"
std::string counted(std::size_t count, std::string_view noun);

// A plan's paths and OS changes, one a line.
void print_changes(const plan::Plan& plan, const fragments::Sources& sources = {});
// Each with its causes, under a heading. Prints nothing when there are none.
void print_actions(std::string_view heading, const std::vector<rendering::Action>& actions,
                   const fragments::Sources& sources = {});
// The rules that would avoid their reboot, if there are any.
void print_advice(const std::vector<rendering::Action>& actions, const rendering::DisruptionPolicy& policy);
// What changed at each path, as a patch with comments.
void print_differences(const std::vector<diff::PathDifference>& differences, const fragments::Sources& sources = {});
// The same in a line each, with the numbers of lines added and removed.
void print_difference_counts(const std::vector<diff::PathDifference>& differences, const fragments::Sources& sources);
// " [mcs/chrony.yaml:12]", or nothing.
std::string describe_sources(const fragments::Sources& sources, const std::string& subject);
// "a link to /dev/null"
std::string describe(const diff::Summary& summary);
// "added nosmt". `advice` follows the word that its values are withheld.
std::string describe(const diff::FieldDifference& field, std::string_view advice);

// Null for an empty one.
nlohmann::json text_json(const std::string& text);
nlohmann::json summary_json(const diff::Summary& summary);
nlohmann::json field_json(const diff::FieldDifference& field);
nlohmann::json differences_json(const std::vector<diff::PathDifference>& differences);
// Null when there is no advice.
nlohmann::json advice_json(const std::vector<rendering::Action>& actions, const rendering::DisruptionPolicy& policy);
// Gives each item of a result's `paths`, `changes`, `fields` and `actions` its `sources`. Does nothing without a merge.
void add_sources(nlohmann::json& result, const fragments::Sources& sources);
nlohmann::json edits_json(const std::vector<store::KeptEdit>& edits);
nlohmann::json findings_json(const std::vector<plan::Finding>& findings);

// Grouped by reason. `verb` is "checked" or "applied".
void print_gaps(const std::vector<plan::Gap>& gaps, std::string_view verb = "checked");
// For the end of a headline: ", except for 2 parts that are not applied", or nothing if every gap is routine.
std::string exceptions_among(const std::vector<plan::Gap>& gaps, std::string_view verb);

template <typename Report>
void print(const Common& common, const Report& report) {
  common.wants_json() ? print_json(json_of(report)) : print_text(report);
}

}  // namespace mcd::cli
