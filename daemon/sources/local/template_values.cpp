#include "daemon/sources/local/template_values.hpp"

#include <algorithm>
#include <utility>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/waits.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/placeholders.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::TemplateNeeds;
using fragments::Unread;
using rendering::Value;

constexpr const char* has_values = "has values that a template or a delivery for nodes may read";

void add_file_as_template(const std::string& key, const std::string& bytes, TemplateNeeds& needs) {
  if (!rendering::contains(bytes, "{{")) return needs.add_template(bytes);
  const auto documents = fragments::documents_or_none(bytes);
  if (documents.empty() || fragments::is_template_name(key) ||
      std::ranges::any_of(documents, fragments::has_open_value))
    needs.add_data_of(bytes);
  if (documents.empty() || !rendering::contains(bytes, "\\")) return needs.add_template(bytes);
  // In a quoted string, YAML may have folded a placeholder, or escaped its quotes.
  needs.add_values_of(bytes);
  for (const Value& document : documents) {
    fragments::has_any(document, [&](const Value& each) {
      needs.add_template(each.text);
      return false;
    });
  }
}

bool add_indirect_needs(const Repository& repository, TemplateNeeds& needs) {
  bool has_grown = false;
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    const bool may_read_more = rendering::contains(bytes, "Placement") || rendering::contains(bytes, "sourceRef");
    if (!may_read_more || !needs.may_look_into(bytes)) continue;
    for (const Value& document : fragments::documents_or_none(bytes))
      has_grown |= needs.add_what_is_read_through(document);
  }
  return has_grown;
}

void add_needs(const Repository& repository, const Targets& targets, TemplateNeeds& needs) {
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    if (repository.may_change_nodes(key) && !repository.is_reference(key)) add_file_as_template(key, bytes, needs);
    const bool is_deliverer = targets.deliverers().contains(key);
    if (!is_deliverer && !may_deliver(bytes)) continue;
    const auto documents = fragments::documents_or_none(bytes);
    if (is_deliverer && documents.empty()) needs.add_template(bytes);
    for (const Value& document : documents) {
      if (!targets.sources_in(document).empty() || !targets.sources_elsewhere_in(document).empty())
        needs.add_delivery(document);
    }
  }
  for (const auto& key : awaited_files_in(repository)) add_file_as_template(key, repository.file(key).bytes, needs);
  // Any of a chart's templates may be a helper of one for nodes.
  for (const auto& [chart, files] : repository.charts()) {
    if (!chart_may_change_nodes(repository, chart)) continue;
    for (const auto& key : files) needs.add_template(repository.file(key).bytes);
  }
}

// Ansible looks beside the template, and in the folders of its role and its playbook.
void add_included_files(const Repository& repository, const std::string& key, std::vector<Unread>& found) {
  for (const auto& name : fragments::files_included_by(repository.file(key).bytes)) {
    for (auto folder = key; folder != ".";) {
      folder = folder_of(folder);
      for (const char* within : {".", "files", "templates"}) {
        const auto named = key_in(key_in(folder, within), name);
        if (named.starts_with("..") || is_folder(repository.path_of(named))) continue;
        const auto text = text_of_tree(repository.path_of(named), Links::follow);
        if (!text.empty()) found.push_back({repository.name_of(named), 0, has_values, named + text});
      }
    }
  }
}

using Variables = std::set<std::string>;

// A subchart's values lie under its name, and a play's or a release's within that.
void add_members(const Value& value, const Variables& variables, const std::string& path, std::string& values) {
  for (const Value& member : value.items) {
    if (variables.contains(member.key)) {
      values += path + member.key + json_text_of(member);
    } else {
      add_members(member, variables, path + member.key + '/', values);
    }
  }
}

void add_parameters(const Repository& repository, const Variables& variables, std::vector<Unread>& found) {
  for (const auto& key : repository.parameter_files()) {
    std::string values;
    for (const auto& line : text::split(repository.file(key).bytes, '\n')) {
      const auto sets_it = [&](const std::string& name) {
        return rendering::contains(line, name + '=') || rendering::contains(line, name + " =");
      };
      if (!line.starts_with('#') && std::ranges::any_of(variables, sets_it)) values += text::trimmed(line);
    }
    // An inventory's groups decide which hosts get a value.
    const std::string& bytes = repository.file(key).bytes;
    const bool has_groups = bytes.starts_with('[') || rendering::contains(bytes, "\n[");
    if (!values.empty()) found.push_back({repository.name_of(key), 0, has_values, key + (has_groups ? bytes : values)});
  }
}

// The files of a chart for nodes count with that chart, and another chart's own are for it alone.
std::set<std::string> files_of_charts(const Repository& repository) {
  std::set<std::string> keys;
  for (const auto& [chart, files] : repository.charts()) {
    const bool counts = chart_may_change_nodes(repository, chart);
    for (const auto& key : files) {
      const auto name = chart == "." ? key : key.substr(chart.size() + 1);
      if (counts || name.starts_with("templates/") || name.starts_with("values.") || name == "Chart.yaml")
        keys.insert(key);
    }
  }
  return keys;
}

std::vector<Unread> values_in_files(const Repository& repository, const Variables& variables) {
  const auto in_charts = files_of_charts(repository);
  std::vector<Unread> found;
  for (const auto& key : repository.found_files()) {
    if (in_charts.contains(key) || fragments::is_kustomization_name(key)) continue;
    if (repository.may_change_nodes(key)) add_included_files(repository, key, found);
    const std::string& bytes = repository.file(key).bytes;
    const auto is_in_it = [&](const std::string& name) { return rendering::contains(bytes, name); };
    if (fragments::has_objects(bytes) || repository.is_reference(key) || std::ranges::none_of(variables, is_in_it))
      continue;
    const auto documents = fragments::documents_or_none(bytes);
    // Ansible has tags of its own, such as !vault, and a file of values may be a template too.
    const auto is_set_in_it = [&](const std::string& name) { return is_in_it(name + ':'); };
    if (documents.empty() && fragments::is_unreadable(bytes) && std::ranges::any_of(variables, is_set_in_it))
      found.push_back({repository.name_of(key), 0, has_values, key + content_of_values(bytes)});
    for (const Value& document : documents) {
      std::string values;
      if (!document["apiVersion"] && !document["variant"]) add_members(document, variables, "", values);
      if (!values.empty()) found.push_back({repository.name_of(key), document.place.line, has_values, key + values});
    }
  }
  add_parameters(repository, variables, found);
  return found;
}

}  // namespace

std::vector<Unread> changed_template_values(Sides& sides, const Targets& targets) {
  TemplateNeeds needs;
  for (const Builder* side : {&sides.before, &sides.after}) add_needs(side->repository(), targets, needs);
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Builder* side : {&sides.before, &sides.after})
      has_grown |= add_indirect_needs(side->repository(), needs);
  }
  const Topic topic{[&](std::string_view text) { return needs.may_look_into(text); },
                    [&](const Value& object) { return !needs.values_in(object).empty(); }};
  return Shares(sides, topic).differing([&](const std::vector<Manifest>& manifests, const Repository& repository) {
    auto unread = values_in_files(repository, needs.variables());
    for (const auto& [object, file, key, overlay] : manifests)
      unread.push_back(
          {file, object.place.line, has_values, (overlay.empty() ? key : overlay) + needs.values_in(object)});
    return unread;
  });
}

}  // namespace mcd::local
