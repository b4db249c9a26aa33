#include "daemon/sources/local/template_values.hpp"

#include <algorithm>

#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/placeholders.hpp"

namespace mcd::local {
namespace {

using fragments::TemplateNeeds;
using fragments::Unread;
using rendering::Value;

constexpr const char* cause = "has values that a template for nodes may read; give the template's output";

void add_needs(const Repository& repository, TemplateNeeds& needs) {
  for (const auto& key : repository.found_files()) {
    if (repository.may_change_nodes(key) && !repository.is_reference(key)) needs.add(repository.file(key).bytes);
  }
}

// A chart's own files count with the chart.
std::vector<Unread> variables_in(const Repository& repository, const std::set<std::string>& names) {
  std::set<std::string> in_charts;
  for (const auto& [chart, files] : repository.charts()) in_charts.insert(files.begin(), files.end());
  std::vector<Unread> found;
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    const auto is_in_it = [&](const std::string& name) { return bytes.find(name) != std::string::npos; };
    if (in_charts.contains(key) || fragments::is_kustomization_name(key) || is_in_it("apiVersion") ||
        std::ranges::none_of(names, is_in_it))
      continue;
    for (const Value& document : fragments::documents_or_none(bytes)) {
      std::string values;
      for (const Value& member : document.items) {
        if (names.contains(member.key)) values += member.key + json_text_of(member);
      }
      if (!values.empty()) found.push_back({repository.name_of(key), document.place.line, cause, key + values});
    }
  }
  return found;
}

}  // namespace

std::vector<Unread> changed_template_values(Sides& sides) {
  TemplateNeeds needs;
  add_needs(sides.before.repository(), needs);
  add_needs(sides.after.repository(), needs);
  auto found = differing(variables_in(sides.before.repository(), needs.variables()),
                         variables_in(sides.after.repository(), needs.variables()));
  const Topic topic{[&](std::string_view text) { return needs.may_look_into(text); },
                    [&](const Value& object) { return !needs.values_in(object).empty(); }};
  const auto note = [&](const std::vector<Manifest>& manifests) {
    std::vector<Unread> unread;
    unread.reserve(manifests.size());
    for (const auto& [object, file, key, overlay] : manifests)
      unread.push_back({file, object.place.line, cause, (overlay.empty() ? key : overlay) + needs.values_in(object)});
    return unread;
  };
  std::ranges::move(Shares(sides, topic).differing(note), std::back_inserter(found));
  return found;
}

}  // namespace mcd::local
