#include "daemon/sources/local/plugins.hpp"

#include <algorithm>

#include "daemon/sources/local/named_files.hpp"
#include "daemon/sources/local/overlay_content.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::Value;

// Their entries are judged one by one.
constexpr std::string_view lists_of_entries = "manifests sourceFiles policies";

bool may_hold_generator(const std::string& bytes) { return bytes.find("PolicyGen") != std::string::npos; }

std::string terms_in(const Value& value, const std::string& key, const NamedFiles& files) {
  return fragments::settings_in(value, lists_of_entries) + files.text_of_placement(key, value);
}

void add_entries(const Value& value, const std::string& key, const NamedFiles& files, std::string& entries) {
  const std::string& named = value[value["fileName"] ? "fileName" : "path"].text;
  if (named.empty()) {
    const auto before = entries.size();
    for (const Value& item : value.items) add_entries(item, key, files, entries);
    if (entries.size() > before) entries += terms_in(value, key, files);
  } else if (files.may_change_nodes(named)) {
    entries += json_text_of(value) + files.text_of(key, value["openapi"]["path"].text);
  }
}

// Another plugin, such as one that decrypts, is taken to pass on the files that it names.
void add_other_plugins(const Repository& repository, std::vector<Plugin>& found) {
  std::set<std::string> keys;
  for (const auto& [overlay, reach] : repository.overlays())
    keys.insert(reach.generators.begin(), reach.generators.end());
  for (const auto& key : keys) {
    if (!repository.has_file(key) || may_hold_generator(repository.file(key).bytes)) continue;
    for (Value& object : fragments::documents_or_none(repository.file(key).bytes)) {
      std::vector<std::string> names;
      fragments::add_file_names(object, names);
      std::string terms;
      for (const auto& name : names) {
        const auto named = key_in(folder_of(key), name);
        if (repository.has_file(named) && repository.may_change_nodes(named)) terms += named + '\n';
      }
      if (!terms.empty())
        found.push_back({{std::move(object), repository.name_of(key), key}, terms + uses_of(repository, key)});
    }
  }
}

std::vector<Plugin> find_plugins(const Repository& repository) {
  std::vector<Plugin> found;
  std::optional<NamedFiles> files;
  for (Manifest& each : policy_generators_in(repository)) {
    const Value& object = each.object;
    if (!files) files.emplace(repository);
    std::string terms;
    add_entries(object[object["spec"] ? "spec" : "policies"], each.key, *files, terms);
    if (terms.empty()) continue;
    terms +=
        terms_in(object["policyDefaults"], each.key, *files) + terms_in(object["policySetDefaults"], each.key, *files);
    for (const Value& set : object["policySets"].items)
      terms += json_text_of(set["policies"]) + terms_in(set, each.key, *files);
    terms += uses_of(repository, each.key);
    found.push_back({std::move(each), std::move(terms)});
  }
  add_other_plugins(repository, found);
  return found;
}

std::vector<fragments::Unread> unread_of(const std::vector<Plugin>& generators) {
  std::vector<fragments::Unread> unread;
  unread.reserve(generators.size());
  for (const auto& [manifest, terms] : generators) {
    unread.push_back(
        {manifest.file, manifest.object.place.line, "is for a generator, which is not run; give its output", terms});
  }
  return unread;
}

}  // namespace

Plugins::Plugins(const Repository& old, const Repository& now) : before(find_plugins(old)), after(find_plugins(now)) {}

std::vector<fragments::Unread> Plugins::differing() const {
  return fragments::differing(unread_of(before), unread_of(after));
}

std::string uses_of(const Repository& repository, const std::string& key) {
  std::string uses;
  for (const auto& [overlay, reach] : repository.overlays()) {
    if (reach.generators.contains(key) || reach.files.contains(key))
      uses += overlay + '\n' + edits_of(repository, reach);
  }
  return uses;
}

bool is_policy_generator(const Value& object) { return object["kind"].text.starts_with("PolicyGen"); }

std::vector<Manifest> policy_generators_in(const Repository& repository) {
  std::vector<Manifest> found;
  for (const auto& key : repository.found_files()) {
    if (!may_hold_generator(repository.file(key).bytes)) continue;
    for (Value& object : fragments::documents_or_none(repository.file(key).bytes)) {
      if (is_policy_generator(object)) found.push_back({std::move(object), repository.name_of(key), key});
    }
  }
  return found;
}

bool is_generator_of_policies(const fragments::InputFile& file) {
  if (!may_hold_generator(file.bytes)) return false;
  const auto objects = fragments::documents_or_none(file.bytes);
  return !objects.empty() && std::ranges::all_of(objects, is_policy_generator);
}

}  // namespace mcd::local
