#include "daemon/sources/local/charts.hpp"

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "fsops/path.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::contains;

// The archives of other charts that it keeps, as text.
std::string archives_of(const Repository& repository, const std::string& key) {
  const auto text = text_of_tree(repository.path_of(key_in(key, "charts")), Links::follow);
  return contains(text, ".tgz ") ? text : "";
}

// The keys of the charts that it takes from folders, and "" for each that it takes from elsewhere.
std::vector<std::string> dependencies_of(const Repository& repository, const std::string& key) {
  const auto own = key_in(key, "Chart.yaml");
  const auto described = fragments::documents_or_none(
      repository.has_file(own) ? repository.file(own).bytes : text_of_tree(repository.path_of(own), Links::follow));
  std::vector<std::string> keys;
  for (const auto& document : described) {
    for (const auto& dependency : document["dependencies"].items) {
      const std::string& from = dependency["repository"].text;
      keys.push_back(from.starts_with("file://") ? key_in(key, from.substr(from.find("//") + 2)) : "");
    }
  }
  return keys;
}

// Whether a file with a node object in it may be the values that a kustomization or a delivery gives a chart.
bool may_be_values_of(const fragments::InputFile& user, const fragments::InputFile& file) {
  if (file.name == user.name) return true;
  if (contains(user.bytes, "valuesFrom") && fragments::may_hold_kind(file.bytes, "ConfigMap Secret")) return true;
  return !fragments::has_objects(file.bytes) &&
         (folder_of(file.name) == folder_of(user.name) || contains(user.bytes, fsops::name_of(file.name)));
}

// A chart may print any object that its values hold.
bool may_be_given_node_objects(const Repository& repository, const std::string& chart) {
  const auto name = fsops::name_of(chart);
  return std::ranges::any_of(repository.found_files(), [&](const std::string& key) {
    const auto& user = repository.file(key);
    if (!contains(user.bytes, name) || !(contains(user.bytes, "helmCharts") || may_deliver(user.bytes))) return false;
    return std::ranges::any_of(repository.found_files(), [&](const std::string& each) {
      return repository.may_change_nodes(each) && may_be_values_of(user, repository.file(each));
    });
  });
}

}  // namespace

std::set<std::string> all_dependencies_of(const Repository& repository, const std::string& key) {
  constexpr std::size_t most_charts = 1000;  // Links can give one chart ever more names.
  std::set<std::string> all;
  for (std::vector<std::string> open{key}; !open.empty() && all.size() < most_charts;) {
    const auto chart = std::move(open.back());
    open.pop_back();
    if (all.insert(chart).second && !chart.empty())
      std::ranges::move(dependencies_of(repository, chart), std::back_inserter(open));
  }
  return all;
}

bool chart_may_change_nodes(const Repository& repository, const std::string& key) {
  const auto& charts = repository.charts();
  const auto matters = [&](const std::string& each) { return repository.may_change_nodes(each); };
  return may_be_given_node_objects(repository, key) ||
         std::ranges::any_of(all_dependencies_of(repository, key), [&](const std::string& chart) {
           return !charts.contains(chart) || std::ranges::any_of(charts.at(chart), matters) ||
                  !archives_of(repository, chart).empty();
         });
}

// The text counts too, since parsing drops a null, by which Helm removes a default.
std::string content_of_values(const std::string& bytes) {
  const auto documents = fragments::documents_or_none(bytes);
  if (documents.empty()) return bytes;
  std::string content;
  for (const auto& document : documents) content += json_text_of(document);
  for (const auto& line : text::split(bytes, '\n')) {
    if (const auto words = text::trimmed(line); !words.starts_with('#')) content += words;
  }
  return content;
}

std::string text_of_chart(const Repository& repository, const std::string& key) {
  const bool is_one = boost::filesystem::exists(repository.path_of(key_in(key, "Chart.yaml")));
  return is_one ? text_of_tree(repository.path_of(key), Links::follow) : "";
}

std::string content_of_chart(const Repository& repository, const std::string& key) {
  auto content = text_of_tree(repository.path_of(key_in(key, ".helmignore")), Links::follow);
  for (const auto& file : repository.charts().at(key)) {
    const std::string& bytes = repository.file(file).bytes;
    content += file + '\n' + (folder_of(file) == key ? content_of_values(bytes) : bytes);
  }
  // Any of them may have a helper of this one's templates, or print this one's values.
  for (const auto& chart : all_dependencies_of(repository, key)) {
    if (!chart.empty() && (chart.starts_with("..") || !is_within(chart, key)))
      content += text_of_chart(repository, chart);
  }
  return content + (contains(content, ".Files") ? text_of_tree(repository.path_of(key), Links::follow)
                                                : archives_of(repository, key));
}

}  // namespace mcd::local
