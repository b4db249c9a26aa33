#include "daemon/cli/coverage_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/cli/output.hpp"

namespace mcd::cli {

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
