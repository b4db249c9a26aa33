#include "daemon/sources/local/scope.hpp"

#include <algorithm>
#include <boost/filesystem/operations.hpp>
#include <utility>

#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::contains;

// A chart's values and a component start at the delivered folder, which a patch does not show, or else at the top.
void add_overrides(const std::string& word, const std::vector<std::string>& folders, std::vector<std::string>& paths) {
  if (const auto values = path_in_other_source(word)) return paths.push_back(*values);
  if (!word.starts_with("../") && !fragments::is_input_name(word)) return;
  for (const auto& folder : folders) paths.push_back(key_in(as_pattern(folder), word));
  paths.push_back(without_way_up(word));
}

// As patterns from the top of the checkout, where `key` starts too.
std::vector<std::string> named_by(const std::string& key, const std::string& bytes) {
  const auto named = paths_named_in(bytes);
  std::vector<std::string> paths;
  if (fragments::may_hold_kind(bytes, "PolicyGenerator")) {
    for (const auto& each : named) paths.push_back(key_in(folder_of(key), each));
  } else if (key.ends_with("Chart.yaml")) {
    for (const auto& word : words_in(bytes)) {
      if (word.starts_with("file://")) paths.push_back(key_in(folder_of(key), word.substr(word.find("//") + 2)));
    }
  } else if (may_deliver(bytes)) {
    const auto is_open = [](const std::string& each) { return each.starts_with('{'); };
    std::ranges::remove_copy_if(named, std::back_inserter(paths), is_open);
    // An ApplicationSet may fill in any text of its generators.
    const bool takes_any_word = paths.size() < named.size();
    for (const auto& word : words_in(bytes)) {
      if (word.starts_with('*')) continue;
      add_overrides(word, named, paths);
      if (takes_any_word) paths.push_back(word);
    }
  }
  for (auto& path : paths) path = key_in(".", as_pattern(std::move(path)));
  return paths;
}

// A path that has the folder in it is most likely another repository's, as "." is.
bool lies_beside(const std::string& pattern, const std::string& folder) {
  return !pattern.starts_with("..") && !is_within(pattern, folder) && !is_within(folder, pattern);
}

// All keys are those of the whole checkout.
class Scope {
 public:
  void add(const Repository& checkout, const std::string& folder) {
    folders_.insert(folder);
    std::set<std::string> read;
    const auto take_in = [&](const std::string& key) {
      if (!read.insert(key).second) return;
      for (auto& pattern : named_by(key, checkout.file(key).bytes)) {
        if (lies_beside(pattern, folder)) patterns_.insert(std::move(pattern));
      }
    };
    for (std::optional<std::size_t> known; std::exchange(known, read.size()) != read.size();) {
      for (const auto& key : checkout.found_files()) {
        if (read.contains(key) || !is_named(key)) continue;
        take_in(key);
        if (fragments::is_kustomization_name(key))
          std::ranges::for_each(checkout.reach_of(folder_of(key)).files, take_in);
      }
    }
    files_.merge(read);
  }

  bool has(const std::string& key) const {
    const auto lies_beneath = [&](const std::string& each) { return is_within(each, folder_of(key)); };
    return files_.contains(key) || is_named(key) ||
           (fragments::is_ignore_list(key) && std::ranges::any_of(files_, lies_beneath));
  }

 private:
  bool is_named(const std::string& key) const {
    for (auto at = key; at != "."; at = folder_of(at)) {
      const auto matches = [&](const std::string& pattern) { return matches_pattern(at, pattern); };
      if (folders_.contains(at) || std::ranges::any_of(patterns_, matches)) return true;
    }
    return folders_.contains(".");
  }

  std::set<std::string> folders_;
  std::set<std::string> patterns_;
  std::set<std::string> files_;  // With those that kustomizations read.
};

// An overlay is a whole cluster, so its pools choose only among its own objects.
std::set<std::string> selections_in(const Repository& folder) {
  std::set<std::string> selections;
  for (const auto& key : folder.found_files()) {
    const std::string& bytes = folder.file(key).bytes;
    if (!contains(bytes, "MachineConfigPool") && !fragments::may_hold_kind(bytes, fragments::placing_kinds)) continue;
    for (const auto& object : fragments::documents_or_none(bytes)) {
      const std::string& kind = object["kind"].text;
      if (rendering::has_word(fragments::placing_kinds, kind)) selections.insert(json_text_of(object));
      if (kind != "MachineConfigPool" || std::ranges::count(folder.loose_files(), key) == 0) continue;
      selections.insert(object["metadata"]["name"].text + json_text_of(object["metadata"]["labels"]) +
                        json_text_of(object["spec"]["machineConfigSelector"]));
    }
  }
  return selections;
}

// A kustomization changes with all that it reads.
std::set<std::string> unchanged_files(const Repository& before, const Repository& after) {
  const auto is_same = [&](const std::string& key) {
    return before.has_file(key) && before.file(key).bytes == after.file(key).bytes;
  };
  std::set<std::string> keys;
  for (const auto& key : after.found_files()) {
    const auto read = fragments::is_kustomization_name(key) ? after.reach_of(folder_of(key)).files : std::set{key};
    if (std::ranges::all_of(read, is_same)) keys.insert(key);
  }
  return keys;
}

}  // namespace

bool selects_otherwise(const Repository& old_folder, const Repository& folder) {
  return folder.deliveries().from_top() != "." && selections_in(old_folder) != selections_in(folder);
}

bool names_more_of_its_checkout(const Repository& folder) {
  const Deliveries& deliveries = folder.deliveries();
  if (deliveries.from_top() == ".") return false;
  const auto may_exist = [&](const std::string& pattern) {
    const auto fixed = contains(pattern, "*") ? folder_of(pattern.substr(0, pattern.find('*'))) : pattern;
    boost::system::error_code no_file;
    return lies_beside(pattern, deliveries.from_top()) &&
           boost::filesystem::exists(key_in(folder.path_of("."), deliveries.key_from_top(fixed)), no_file);
  };
  return std::ranges::any_of(folder.files_read(), [&](const std::string& key) {
    return std::ranges::any_of(named_by(key_in(deliveries.from_top(), key), folder.file(key).bytes), may_exist);
  });
}

std::pair<Repository, Repository> with_what_they_use(const Repository& old_folder, const Repository& folder) {
  std::pair both(old_folder.checkout(), folder.checkout());
  Scope scope;
  scope.add(both.first, old_folder.deliveries().from_top());
  scope.add(both.second, folder.deliveries().from_top());
  const auto others =
      selects_otherwise(old_folder, folder) ? unchanged_files(both.first, both.second) : std::set<std::string>();
  for (Repository* side : {&both.first, &both.second})
    side->keep_only([&](const auto& key) { return scope.has(key) || others.contains(key); });
  return both;
}

}  // namespace mcd::local
