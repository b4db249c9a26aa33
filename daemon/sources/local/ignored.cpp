#include "daemon/sources/local/ignored.hpp"

#include <algorithm>
#include <boost/filesystem/operations.hpp>
#include <map>

#include "daemon/sources/local/butane.hpp"
#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/parts.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using fragments::Unread;

bool may_bear_on_nodes(const std::string& name, const std::string& bytes) {
  if (fragments::is_kustomization_name(name) || fragments::may_change_nodes(bytes) || may_deliver(bytes)) return true;
  // A JSON patch or a replacement does not show what it is for.
  return std::ranges::any_of(fragments::documents_or_none(bytes), [](const rendering::Value& each) {
    return each["op"] || each["targets"] || fragments::may_bear_on_nodes(each["kind"].text);
  });
}

// Each side has its own path, so that always differs.
Unread unknown(const Repository& repository, const std::string& key, const char* cause) {
  return {repository.name_of(key), 0, cause, repository.path_of(key)};
}

bool is_in_another_checkout(const Repository& repository, std::string key) {
  for (; key != "." && repository.is_ignored(key); key = folder_of(key)) {
    if (boost::filesystem::exists(repository.path_of(key_in(key, ".git")))) return true;
  }
  return false;
}

Unread unknown(const Repository& repository, const std::string& key) {
  return unknown(repository, key,
                 is_in_another_checkout(repository, key)
                     ? "is in another checkout, so its old state is unknown; make that a submodule"
                     : "is ignored by git, so its old state is unknown; commit it");
}

// What a kustomization lists, or a link leads to. It is surely the same only if Butane makes it of sources that are.
void add_read(const Repository& repository, std::vector<Unread>& found) {
  std::map<std::string, Part> made_of;
  for (const auto& key : repository.files_read()) {
    if (repository.leads_to_ignored(repository.path_of(key)) && may_bear_on_nodes(key, repository.file(key).bytes))
      made_of[key];
  }
  for (const auto& source : repository.loose_files()) {
    for (const auto& key : made_of.empty() ? std::vector<std::string>() : outputs_of_butane(repository, source)) {
      if (made_of.contains(key)) made_of[key].files.push_back(source);
    }
  }
  for (const auto& [key, sources] : made_of) {
    found.push_back(unknown(repository, key));
    if (!sources.files.empty()) found.back().content = content_of(repository, sources);
  }
}

// An output that git has shows what the source included before.
void add_included(const Repository& repository, std::vector<Unread>& found) {
  const auto leads_to_ignored = [&](const std::string& path) { return repository.leads_to_ignored(path); };
  const auto is_tracked = [&](const std::string& key) { return !leads_to_ignored(repository.path_of(key)); };
  for (const auto& key : repository.loose_files()) {
    if (repository.may_change_nodes(key) &&
        std::ranges::any_of(paths_included_by_butane(repository, key), leads_to_ignored) &&
        std::ranges::none_of(outputs_of_butane(repository, key), is_tracked))
      found.push_back(unknown(repository, key, "includes a file that git ignores; commit that, or Butane's output"));
  }
}

// A folder with a kustomization gives only what that lists.
bool is_delivered(const Repository& repository, const std::string& key) {
  const auto folder = repository.deliveries().folder_with(key);
  return repository.deliveries().names(key) || (folder && !repository.has_kustomization(*folder));
}

// A delivery comes from git, so an ignored folder that it does not name is only some tool's.
void add_delivered(const Repository& repository, const std::string& top, std::vector<Unread>& found) {
  const auto path = repository.path_of(top);
  const bool may_be_used = is_folder(path) ? repository.deliveries().may_name_within(top)
                                           : fragments::is_input_name(top) && is_delivered(repository, top);
  if (!may_be_used) return;
  for (const auto& file : read_files({path}, Dangling::pass_over)) {
    const auto key = top + file.name.substr(path.size());
    if (!repository.has_file(key) && is_delivered(repository, key) && may_bear_on_nodes(key, file.bytes))
      found.push_back(unknown(repository, key));
  }
}

// What Helm fetches into a chart is fixed by its Chart.yaml.
void add_chart_input(const Repository& repository, const std::string& key, std::vector<Unread>& found) {
  for (const auto& [chart, files] : repository.charts()) {
    const bool is_template = is_within(key, key_in(chart, "templates"));
    const bool is_input = is_template ? fragments::is_input_name(key) || is_folder(repository.path_of(key))
                                      : key == key_in(chart, "values.yaml");
    if (!is_input) continue;
    if (chart_may_change_nodes(repository, chart) ||
        (is_template && fragments::may_change_nodes(text_of_tree(repository.path_of(key), Links::follow))))
      found.push_back(unknown(repository, key));
  }
}

}  // namespace

std::vector<Unread> ignored_in(const Repository& repository) {
  std::vector<Unread> found;
  if (repository.ignored().empty()) return found;
  add_read(repository, found);
  add_included(repository, found);
  for (const auto& key : repository.ignored_keys()) {
    add_delivered(repository, key, found);
    add_chart_input(repository, key, found);
  }
  return found;
}

}  // namespace mcd::local
