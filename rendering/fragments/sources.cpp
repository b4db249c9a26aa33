#include "rendering/fragments/sources.hpp"

#include <set>

#include "rendering/fragments/statements.hpp"

namespace mcd::fragments {
namespace {

using rendering::Origin;
using rendering::Selection;

std::vector<Source> sources_of_change(const std::vector<Statement>& before, const std::vector<Statement>& after) {
  std::vector<Source> sources;
  std::set<std::string_view> named;
  const auto add_those = [&](const std::vector<Statement>& own, const std::vector<Statement>& other, bool is_removed) {
    std::set<std::string_view> said;
    for (const Statement& statement : other) said.insert(statement.value);
    for (const auto& [place, value, kind] : own) {
      const Origin& origin = *place.origin;
      if (origin.is_base || said.contains(value)) continue;
      if (!named.insert(origin.config.empty() ? origin.file : origin.config).second) continue;
      sources.push_back({origin.file, place.line, origin.config, is_removed});
    }
  };
  add_those(after, before, false);
  add_those(before, after, true);
  // Only the order or the number of copies differs, if anything does.
  if (sources.empty()) add_those(after, {}, false);
  return sources;
}

}  // namespace

Sources sources_of_changes(const Selection& before, const Selection& after) {
  Statements old = statements_of(before);
  Statements now = statements_of(after);
  for (const auto& item : old) now.try_emplace(item.first);
  Sources sources;
  for (const auto& [subject, statements] : now) sources[subject] = sources_of_change(old[subject], statements);
  return sources;
}

}  // namespace mcd::fragments
