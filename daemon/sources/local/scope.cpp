#include "daemon/sources/local/scope.hpp"

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>
#include <utility>

#include "daemon/sources/local/butane.hpp"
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

bool differs(const std::string& key, const Repository& one, const Repository& other) {
  return !one.has_file(key) || !other.has_file(key) || one.file(key).bytes != other.file(key).bytes;
}

}  // namespace

bool names_more_of_its_checkout(const Repository& path) {
  const Deliveries& deliveries = path.deliveries();
  if (deliveries.from_top() == ".") return false;
  const auto may_exist = [&](const std::string& pattern) {
    const auto fixed = contains(pattern, "*") ? folder_of(pattern.substr(0, pattern.find('*'))) : pattern;
    boost::system::error_code no_file;
    return lies_beside(pattern, deliveries.from_top()) &&
           boost::filesystem::exists(key_in(path.path_of("."), deliveries.key_from_top(fixed)), no_file);
  };
  return std::ranges::any_of(path.files_read(), [&](const std::string& key) {
    return std::ranges::any_of(named_by(key_in(deliveries.from_top(), key), path.file(key).bytes), may_exist);
  });
}

Scope::Scope(const Repository& old_checkout, const Repository& checkout) : own_{checkout.focus()} {
  add_used(old_checkout);
  add_used(checkout);
  add_links(old_checkout, checkout);
  add_links(checkout, old_checkout);
}

void Scope::add_used(const Repository& checkout) {
  std::set<std::string> read;
  const auto add_pattern = [&](const std::string& pattern) {
    if (lies_beside(pattern, checkout.focus())) patterns_.insert(pattern);
  };
  const auto take_in = [&](const std::string& key) {
    if (!read.insert(key).second) return;
    std::ranges::for_each(named_by(key, checkout.file(key).bytes), add_pattern);
    read_.merge(keys_included_by_butane(checkout, key));
  };
  for (std::optional<std::size_t> known; std::exchange(known, read.size()) != read.size();) {
    for (const auto& key : checkout.found_files()) {
      if (named_over(key).empty()) continue;
      take_in(key);
      if (!fragments::is_kustomization_name(key) || !checkout.has_kustomization(folder_of(key))) continue;
      const auto reach = checkout.reach_of(folder_of(key));
      std::ranges::for_each(reach.files, take_in);
      std::ranges::for_each(reach.chart_folders, add_pattern);
    }
  }
  read_.merge(read);
}

void Scope::add_links(const Repository& checkout, const Repository& other) {
  namespace fs = boost::filesystem;
  const auto path = fs::weakly_canonical(checkout.path_of(checkout.focus())).string();
  for (const auto& key : checkout.found_files()) {
    if (differs(key, checkout, other) && !is_within_any(key, own_) &&
        is_within(fs::canonical(checkout.path_of(key)).string(), path))
      own_.insert(key);
  }
}

std::string Scope::named_over(const std::string& key) const {
  std::string named = own_.contains(".") ? "." : "";
  for (auto at = key; at != "."; at = folder_of(at)) {
    const auto matches = [&](const std::string& pattern) { return matches_pattern(at, pattern); };
    if (own_.contains(at) || std::ranges::any_of(patterns_, matches)) named = at;
  }
  return named;
}

bool Scope::has(const std::string& key) const {
  return is_within_any(key, read_) || !named_over(key).empty() ||
         (fragments::is_ignore_list(key) && has_any_beneath(folder_of(key), read_));
}

std::set<std::string> Scope::keys_in(const Repository& checkout) const {
  auto keys = own_;
  keys.insert(read_.begin(), read_.end());
  std::ranges::remove_copy_if(patterns_, std::inserter(keys, keys.end()),
                              [](const std::string& pattern) { return contains(pattern, "*"); });
  for (const auto* found : {&checkout.found_files(), &checkout.hidden_files(), &checkout.parameter_files()}) {
    for (const auto& key : *found) {
      if (is_within_any(key, own_) || !has(key)) continue;
      const auto named = named_over(key);
      keys.insert(named.empty() ? key : named);
    }
  }
  return keys;
}

bool Scope::has_overlay(const std::string& key, const Repository& before, const Repository& after) const {
  const auto is_own_change = [&](const std::string& file) {
    return is_within_any(file, own_) && differs(file, before, after);
  };
  return !named_over(key).empty() || std::ranges::any_of(std::array{&before, &after}, [&](const Repository* side) {
    return side->has_kustomization(key) && std::ranges::any_of(side->reach_of(key).files, is_own_change);
  });
}

}  // namespace mcd::local
