#include "daemon/sources/local/strays.hpp"

#include "daemon/sources/local/ignored.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::Unread;

void add_hidden(const Repository& repository, std::vector<Unread>& found) {
  for (const auto& key : repository.hidden_files()) {
    if (!repository.may_change_nodes(key)) continue;
    found.push_back({repository.name_of(key), 0, "is hidden, and is not counted; name it, or its folder",
                     repository.file(key).bytes});
  }
}

// Such as a template. One that may hold a node object is named with its cluster.
void add_unreadable(const Repository& repository, const Targets& targets, std::vector<Unread>& found) {
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    const bool may_matter = may_deliver(bytes) ||
                            fragments::may_hold_kind(bytes, "PolicyGenerator PolicyGenTemplate") ||
                            (!targets.is_empty() && fragments::may_hold_kind(bytes, fragments::placing_kinds));
    if (may_matter && !repository.is_reference(key) && !repository.may_change_nodes(key) &&
        fragments::is_unreadable(bytes))
      found.push_back({repository.name_of(key), 0,
                       "may decide which clusters get what, and cannot be read; give it as plain YAML", bytes});
  }
}

// Some programs read from a file in a folder which clusters get that folder. Fleet also takes those beneath it.
void add_selectors(const Repository& repository, const Targets& targets, std::vector<Unread>& found) {
  std::set<std::string> folders;
  for (const auto& key : repository.found_files()) {
    if (repository.may_change_nodes(key) && !repository.is_reference(key)) folders.insert(folder_of(key));
  }
  for (const auto& key : repository.loose_files()) {
    const std::string& bytes = repository.file(key).bytes;
    const auto folder = folder_of(key);
    const bool is_fleets = key == key_in(folder, "fleet.yaml") && !targets.is_empty() && !targets.rules_out(folder);
    const auto has = [&](const char* word) { return rendering::contains(bytes, word); };
    if (!is_fleets && !(folders.contains(folder) && (has("matchLabels") || has("matchExpressions")))) continue;
    for (const auto& document : fragments::documents_or_none(bytes)) {
      if (document["kind"]) continue;
      found.push_back({repository.name_of(key), document.place.line,
                       "may decide which clusters get the objects beside it", key + json_text_of(document)});
    }
  }
}

}  // namespace

std::vector<Unread> strays_in(const Repository& repository, const Targets& targets) {
  auto found = ignored_in(repository);
  add_hidden(repository, found);
  add_unreadable(repository, targets, found);
  add_selectors(repository, targets, found);
  return found;
}

}  // namespace mcd::local
