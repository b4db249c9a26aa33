#include "daemon/sources/local/plugins.hpp"

#include <algorithm>

#include "daemon/sources/local/overlay_content.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::Value;

// The first three list the entries, which are judged one by one.
constexpr std::string_view harmless_terms =
    "manifests sourceFiles policies standards categories controls severity description evaluationInterval";

bool may_hold_generator(const std::string& bytes) { return bytes.find("PolicyGen") != std::string::npos; }

// A generator names its files from a folder that only its caller knows, so any run of a key's names may be one.
class NamedFiles {
 public:
  explicit NamedFiles(const Repository& repository) : repository_(repository) {
    const auto overlays = repository.kustomizations_with(
        [&](const std::string& key) { return repository.may_change_nodes(key); }, Repository::Outside::is_ignored);
    for (const auto& key : repository.found_files()) {
      const bool matters = repository.may_change_nodes(key) ||
                           (fragments::is_kustomization_name(key) && overlays.contains(folder_of(key)));
      for (auto path = key; path != "."; path = folder_of(path)) {
        for (std::size_t from = 0; from != std::string::npos; from = path.find('/', from + 1)) {
          Place& place = places_[path.substr(from == 0 ? 0 : from + 1)];
          place.matters |= matters;
          if (path == key) place.files.push_back(key);
        }
      }
    }
  }

  bool may_change_nodes(const std::string& name) const {
    const Place* place = find(name);
    return place == nullptr || place->matters;
  }

  std::string text_of(const std::string& name) const {
    std::string text;
    if (const Place* place = find(name)) {
      for (const auto& key : place->files) text += repository_.file(key).bytes;
    }
    return text;
  }

 private:
  struct Place {
    bool matters = false;
    std::vector<std::string> files;
  };

  const Place* find(const std::string& name) const {
    const auto plain = key_in(".", name);
    const auto above = plain.rfind("../");
    const auto place = places_.find(plain.substr(above == std::string::npos ? 0 : above + 3));
    return place == places_.end() ? nullptr : &place->second;
  }

  const Repository& repository_;
  std::map<std::string, Place> places_;
};

std::string terms_in(const Value& value, const NamedFiles& files) {
  auto terms = fragments::may_rest(value) ? json_text_of(value["evaluationInterval"]) + value["severity"].text : "";
  for (const Value& member : value.items) {
    if (!member.key.empty() && !rendering::has_word(harmless_terms, member.key))
      terms += member.key + json_text_of(member);
  }
  for (const Value& member : value["placement"].items) {
    if (member.key.ends_with("Path")) terms += files.text_of(member.text);
  }
  return terms;
}

void add_entries(const Value& value, const NamedFiles& files, std::string& entries) {
  const std::string& named = value[value["fileName"] ? "fileName" : "path"].text;
  if (named.empty()) {
    const auto before = entries.size();
    for (const Value& item : value.items) add_entries(item, files, entries);
    if (entries.size() > before) entries += terms_in(value, files);
  } else if (files.may_change_nodes(named)) {
    entries += json_text_of(value) + files.text_of(value["openapi"]["path"].text);
  }
}

std::string uses_of(const Repository& repository, const std::string& key) {
  std::string uses;
  for (const auto& [overlay, reach] : repository.overlays()) {
    if (reach.generators.contains(key) || reach.files.contains(key))
      uses += overlay + '\n' + edits_of(repository, reach);
  }
  return uses;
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
  for (const auto& key : repository.found_files()) {
    if (!may_hold_generator(repository.file(key).bytes)) continue;
    for (Value& object : fragments::documents_or_none(repository.file(key).bytes)) {
      if (!is_policy_generator(object)) continue;
      if (!files) files.emplace(repository);
      std::string terms;
      add_entries(object[object["spec"] ? "spec" : "policies"], *files, terms);
      if (terms.empty()) continue;
      terms += terms_in(object["policyDefaults"], *files) + terms_in(object["policySetDefaults"], *files);
      for (const Value& set : object["policySets"].items)
        terms += json_text_of(set["policies"]) + terms_in(set, *files);
      found.push_back({{std::move(object), repository.name_of(key), key}, terms + uses_of(repository, key)});
    }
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

bool is_policy_generator(const Value& object) { return object["kind"].text.starts_with("PolicyGen"); }

bool is_generator_of_policies(const fragments::InputFile& file) {
  if (!may_hold_generator(file.bytes)) return false;
  const auto objects = fragments::documents_or_none(file.bytes);
  return !objects.empty() && std::ranges::all_of(objects, is_policy_generator);
}

}  // namespace mcd::local
