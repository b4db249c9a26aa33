#include "daemon/sources/local/targets.hpp"

#include <algorithm>

#include "daemon/sources/local/charts.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {

using fragments::has_any;
using rendering::contains;
using rendering::Value;

Targets::Targets(const Repository& before, const Repository& after, const Plugins& plugins)
    : before_(before), after_(after) {
  for (const auto* side : {&plugins.before, &plugins.after}) {
    for (const auto& each : *side) generators_.insert(each.manifest.key);
  }
  for (bool has_grown = true; has_grown;) {
    add_folders(before);
    add_folders(after);
    has_grown = add_deliverers(before);
    has_grown = add_deliverers(after) || has_grown;
  }
}

void Targets::add_folders(const Repository& repository) {
  const auto counts = [&](const std::string& key) {
    return repository.may_change_nodes(key) || generators_.contains(key) || deliverers_.contains(key);
  };
  folders_.merge(repository.kustomizations_with(counts, Repository::Outside::counts));
  for (const auto& key : repository.loose_files()) {
    if (counts(key)) folders_.insert(folder_of(key));
  }
  for (const auto& [key, files] : repository.charts()) {
    if (chart_may_change_nodes(repository, key) || std::ranges::any_of(files, counts)) folders_.insert(key);
  }
}

bool Targets::add_deliverers(const Repository& repository) {
  const auto known = deliverers_.size();
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    if (is_empty() || deliverers_.contains(key) || !(are_named_in(bytes) || contains(bytes, "ApplicationSet")))
      continue;
    const auto documents = fragments::documents_or_none(bytes);
    // A template or a JSON patch does not show its shape.
    const bool is_opaque = documents.empty() || fragments::is_kustomization_name(key) || contains(bytes, "op:");
    const auto has_source = [&](const Value& document) { return !sources_in(document).empty(); };
    if ((is_opaque && may_deliver(bytes) && are_named_in(bytes)) || std::ranges::any_of(documents, has_source))
      deliverers_.insert(key);
  }
  return deliverers_.size() > known;
}

// Every repository has a top.
bool Targets::is_here(const std::string& path) const {
  const auto key = after_.deliveries().key_of(path);
  return key != "." && (is_folder(before_.path_of(key)) || is_folder(after_.path_of(key)));
}

// What another generator than a list fills in is judged by that generator.
bool Targets::is_filled_in_here(const std::string& path, const Value& generators) const {
  const auto is_elsewhere = [&](const Value& values) {
    const auto pattern = as_pattern(path, values);
    const auto fixed = contains(pattern, "*") ? folder_of(pattern.substr(0, pattern.find('*'))) : pattern;
    return key_in(".", fixed) == "." ? !is_folder(after_.path_of(".")) : !is_here(fixed);
  };
  return !is_elsewhere({}) && !has_any(generators, [&](const Value& each) {
    return each.key == "elements" && std::ranges::any_of(each.items, is_elsewhere);
  });
}

bool Targets::rules_out(const std::string& path) const { return is_here(path) && !has(path, true); }

bool Targets::are_named_in(std::string_view text) const {
  const bool recurses = may_recurse(text);
  return std::ranges::any_of(paths_named_in(text), [&](const auto& path) { return has(path, recurses); });
}

std::vector<const Value*> Targets::sources_in(const Value& document) const {
  std::vector<const Value*> sources;
  // The paths of these start at their own folders.
  if (!is_policy_generator(document) && !document["apiVersion"].text.starts_with("kustomize.config."))
    add_sources(document, document["spec"]["generators"], sources);
  return sources;
}

std::vector<const Value*> Targets::sources_elsewhere_in(const Value& object) const {
  std::vector<const Value*> sources;
  const auto note = [&](const Value& value) {
    if (fragments::names_an_object(value["chartRef"])) sources.push_back(&value);
    const auto named = value["chart"] ? value["chart"].text : path_of_source(value);
    if (named.empty() || !(value["repoURL"] || source_recurses(value))) return false;
    const bool is_known =
        contains(named, "{") ? is_filled_in_here(named, object["spec"]["generators"]) : is_here(named);
    const std::string& revision = value["targetRevision"].text;
    const bool is_pinned = !revision.empty() && !rendering::has_word("HEAD main master", revision);
    if (!is_known || is_pinned || (value["chart"] && value["repoURL"])) sources.push_back(&value);
    return false;
  };
  has_any(object["spec"], note);
  note(object["metadata"]["annotations"]);
  if (!subscribes_to_all(object)) return sources;
  for (const Value* terms : {&object["spec"], &object["metadata"]["annotations"]}) {
    if (*terms) sources.push_back(terms);
  }
  return sources;
}

void Targets::add_sources(const Value& value, const Value& generators, std::vector<const Value*>& sources) const {
  const auto path = path_of_source(value);
  // Many things have the path ".", and only a source names its repository too.
  const bool may_be_one = value["repoURL"] || value["sourceRef"] || key_in(".", path) != ".";
  const bool is_one = path.starts_with('{') ? may_fill_in_one(generators) : has(path, source_recurses(value));
  if (may_be_one && is_one) return sources.push_back(&value);
  for (const Value& item : value.items) add_sources(item, generators, sources);
}

bool Targets::has_any_text_of(const Value& value) const {
  return has_any(value, [&](const Value& each) { return !each.text.starts_with('*') && has(each.text, true); });
}

bool Targets::may_fill_in_one(const Value& generators) const {
  for (const Repository* repository : {&before_, &after_}) {
    for (const auto& key : files_read_by(generators, *repository)) {
      const auto documents = fragments::documents_or_none(repository->file(key).bytes);
      if (has(folder_of(key), true) ||
          std::ranges::any_of(documents, [&](auto& each) { return has_any_text_of(each); }))
        return true;
    }
  }
  return has_any_text_of(generators);
}

bool Targets::has(std::string_view path, bool recurses) const {
  // The rest of a path that an ApplicationSet fills in may be any folder's.
  const auto open = path.find_first_of("*{");
  const bool is_open = open != path.npos;
  if (path.empty() || path.starts_with('{') || path.starts_with('/')) return false;
  const auto fixed = after_.deliveries().key_of(std::string(path.substr(0, open)));
  if (fixed == "." || fixed.empty()) return (!is_empty() && (recurses || is_open)) || folders_.contains(".");
  if (is_open) return has_any_starting(fixed, folders_);
  return folders_.contains(fixed) || (recurses && has_any_beneath(fixed, folders_));
}

std::vector<std::string> files_read_by(const Value& generators, const Repository& repository) {
  std::vector<std::string> keys;
  for (const Value& item : generators.items) {
    std::ranges::move(files_read_by(item, repository), std::back_inserter(keys));
    if (generators.key != "files") continue;
    std::ranges::move(repository.files_matching(item["path"].text), std::back_inserter(keys));
  }
  return keys;
}

}  // namespace mcd::local
