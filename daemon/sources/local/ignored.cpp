#include "daemon/sources/local/ignored.hpp"

#include <algorithm>
#include <map>

#include "daemon/sources/local/butane.hpp"
#include "daemon/sources/local/parts.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using fragments::Unread;

constexpr const char* is_ignored = "is ignored by git, so its old state is unknown; commit it";

bool may_bear_on_nodes(const std::string& name, const std::string& bytes) {
  if (fragments::is_kustomization_name(name) || fragments::may_change_nodes(bytes) || may_deliver(bytes)) return true;
  // A JSON patch or a replacement does not show what it is for.
  return std::ranges::any_of(fragments::documents_or_none(bytes),
                             [](const auto& each) { return each["op"] || each["targets"]; });
}

// Each side has its own path, so that always differs.
Unread unknown(const Repository& repository, const std::string& key, const char* cause = is_ignored) {
  return {repository.name_of(key), 0, cause, repository.path_of(key)};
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
  const auto is_its_template = [&](const auto& chart) { return is_within(key, key_in(chart.first, "templates")); };
  return repository.deliveries().names(key) || (folder && !repository.has_kustomization(*folder)) ||
         std::ranges::any_of(repository.charts(), is_its_template);
}

void add_delivered(const Repository& repository, std::vector<Unread>& found) {
  for (const auto& top : repository.ignored_keys()) {
    const bool may_be_used = is_delivered(repository, top) || repository.deliveries().may_name_within(top);
    const auto path = repository.path_of(top);
    if (!may_be_used || !(is_folder(path) || fragments::is_input_name(top))) continue;
    for (const auto& file : read_files({path}, Dangling::pass_over)) {
      const auto key = top + file.name.substr(path.size());
      if (!repository.has_file(key) && is_delivered(repository, key) && may_bear_on_nodes(key, file.bytes))
        found.push_back(unknown(repository, key));
    }
  }
}

}  // namespace

std::vector<Unread> ignored_in(const Repository& repository) {
  std::vector<Unread> found;
  if (!repository.has_ignored()) return found;
  add_read(repository, found);
  add_included(repository, found);
  add_delivered(repository, found);
  return found;
}

}  // namespace mcd::local
