#include "daemon/sources/local/named_files.hpp"

#include <algorithm>

namespace mcd::local {

NamedFiles::NamedFiles(const Repository& repository) : repository_(repository) {
  const auto overlays = repository.kustomizations_with(
      [&](const std::string& key) { return repository.may_change_nodes(key); }, Repository::Outside::is_ignored);
  for (const auto& key : repository.found_files()) {
    const bool matters = repository.may_change_nodes(key) ||
                         (fragments::is_kustomization_name(key) && overlays.contains(folder_of(key)));
    for (auto path = key; path != "."; path = folder_of(path)) {
      for (std::size_t from = 0; from != std::string::npos; from = path.find('/', from + 1)) {
        Place& place = places_[path.substr(from == 0 ? 0 : from + 1)];
        place.matters |= matters;
        place.files.push_back(&key);
      }
    }
  }
}

bool NamedFiles::may_change_nodes(const std::string& name) const {
  const Place* place = find(name);
  return place == nullptr || place->matters;
}

std::set<std::string> NamedFiles::keys_of(const std::string& generator, const std::string& name) const {
  std::set<std::string> keys;
  const Place* place = name.empty() ? nullptr : find(name);
  if (place == nullptr) return keys;
  const auto is_beside = [own = key_in(folder_of(generator), name)](const std::string* key) {
    return is_within(*key, own);
  };
  const bool has_one_beside = std::ranges::any_of(place->files, is_beside);
  for (const std::string* key : place->files) {
    if (has_one_beside && !is_beside(key)) continue;
    keys.insert(*key);
    if (fragments::is_kustomization_name(*key)) keys.merge(repository_.reach_of(folder_of(*key)).files);
  }
  return keys;
}

std::string NamedFiles::text_of(const std::string& generator, const std::string& name) const {
  std::string text;
  for (const auto& key : keys_of(generator, name)) text += repository_.file(key).bytes;
  return text;
}

std::string NamedFiles::text_of_placement(const std::string& generator, const rendering::Value& settings) const {
  std::string text;
  for (const auto& member : settings["placement"].items) {
    if (member.key.ends_with("Path")) text += text_of(generator, member.text);
  }
  return text;
}

const NamedFiles::Place* NamedFiles::find(const std::string& name) const {
  const auto place = places_.find(without_way_up(name));
  return place == places_.end() ? nullptr : &place->second;
}

}  // namespace mcd::local
