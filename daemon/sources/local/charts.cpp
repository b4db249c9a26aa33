#include "daemon/sources/local/charts.hpp"

#include <algorithm>

#include "daemon/sources/local/folders.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

// The archives of other charts that it keeps, as text.
std::string archives_of(const Repository& repository, const std::string& key) {
  const auto text = text_of_tree(repository.path_of(key_in(key, "charts")), Links::follow);
  return rendering::contains(text, ".tgz ") ? text : "";
}

}  // namespace

bool chart_may_change_nodes(const Repository& repository, const std::string& key) {
  const auto& charts = repository.charts();
  const auto matters = [&](const std::string& each) { return repository.may_change_nodes(each); };
  std::set<std::string> seen;
  for (std::vector<std::string> open{key}; !open.empty();) {
    const auto chart = std::move(open.back());
    open.pop_back();
    if (!seen.insert(chart).second) continue;
    if (!charts.contains(chart) || std::ranges::any_of(charts.at(chart), matters) ||
        !archives_of(repository, chart).empty())
      return true;
    const auto described = fragments::documents_or_none(repository.file(key_in(chart, "Chart.yaml")).bytes);
    if (described.empty()) continue;
    for (const auto& dependency : described[0]["dependencies"].items) {
      const std::string& from = dependency["repository"].text;
      if (!from.starts_with("file://")) return true;
      open.push_back(key_in(chart, from.substr(from.find("//") + 2)));
    }
  }
  return false;
}

std::string content_of_chart(const Repository& repository, const std::string& key) {
  std::string content;
  for (const auto& file : repository.charts().at(key)) content += file + '\n' + repository.file(file).bytes;
  return content + (rendering::contains(content, ".Files") ? text_of_tree(repository.path_of(key), Links::follow)
                                                           : archives_of(repository, key));
}

}  // namespace mcd::local
