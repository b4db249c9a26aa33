#include "daemon/sources/local/named_files.hpp"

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

std::string NamedFiles::text_of(const std::string& name) const {
  std::string text;
  const Place* place = find(name);
  if (place == nullptr) return text;
  for (const std::string* key : place->files) {
    const auto read =
        fragments::is_kustomization_name(*key) ? repository_.reach_of(folder_of(*key)).files : std::set{*key};
    for (const auto& each : read) text += repository_.file(each).bytes;
  }
  return text;
}

const NamedFiles::Place* NamedFiles::find(const std::string& name) const {
  const auto plain = key_in(".", name);
  const auto above = plain.rfind("../");
  const auto place = places_.find(plain.substr(above == std::string::npos ? 0 : above + 3));
  return place == places_.end() ? nullptr : &place->second;
}

}  // namespace mcd::local
