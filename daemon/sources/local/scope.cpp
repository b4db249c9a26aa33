#include "daemon/sources/local/scope.hpp"

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>
#include <utility>

#include "daemon/sources/local/butane.hpp"
#include "daemon/sources/local/charts.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/streams.hpp"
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

// Where two folders are compared, a path that has one of them in it is most likely another repository's.
bool lies_beside(const std::string& pattern, const std::string& folder) {
  return !pattern.starts_with("..") && !is_within(pattern, folder) && !is_within(folder, pattern);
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

bool is_about_whole_config(const Repository& path, const Repository& checkout) {
  const auto reads_it = [&](const auto& overlay) { return overlay.second.files.contains(checkout.focus()); };
  return path.has_file(".") && fragments::may_hold_whole_config(path.file(".").bytes) &&
         std::ranges::none_of(checkout.overlays(), reads_it);
}

Scope::Scope(const Repository& before, const Repository& after) : before_(before), after_(after) {
  if (after.focus() == ".") return;
  add_used(before);
  add_used(after);
  const auto is_change = [&](const std::string& key) {
    return differs(key) && (has(key) || is_named_and_differs(key));
  };
  for (const Repository* side : {&before, &after}) has_change_ = has_change_ || side->has_any_file(is_change);
}

void Scope::add_used(const Repository& checkout) {
  std::set<std::string> read;
  const auto add_pattern = [&](const std::string& pattern) {
    // Every repository has a top, so "." is most likely another's.
    if (pattern != "." && !is_within(pattern, checkout.focus())) patterns_.insert(pattern);
  };
  const auto take_in = [&](const std::string& key) {
    if (read.insert(key).second) std::ranges::for_each(named_by(key, checkout.file(key).bytes), add_pattern);
  };
  for (std::optional<std::size_t> known; std::exchange(known, read.size()) != read.size();) {
    for (const auto& key : checkout.found_files()) {
      if (read.contains(key) || !is_named(key)) continue;
      take_in(key);
      if (!fragments::is_kustomization_name(key) || !checkout.has_kustomization(folder_of(key))) continue;
      const auto reach = checkout.reach_of(folder_of(key));
      std::ranges::for_each(reach.files, take_in);
      std::ranges::for_each(reach.chart_folders, add_pattern);
    }
  }
  read_.merge(read);
}

bool Scope::is_named(const std::string& key) const {
  for (auto at = key; at != "."; at = folder_of(at)) {
    if (std::ranges::any_of(patterns_, [&](const auto& pattern) { return matches_pattern(at, pattern); })) return true;
  }
  return is_within(key, after_.focus());
}

bool Scope::has(const std::string& key) const {
  return read_.contains(key) || is_named(key) ||
         (fragments::is_ignore_list(key) && has_any_beneath(folder_of(key), read_));
}

bool Scope::differs(const std::string& key) const {
  return !before_.has_file(key) || !after_.has_file(key) || before_.file(key).bytes != after_.file(key).bytes;
}

bool Scope::overlaps(const std::string& path) const {
  return std::ranges::any_of(targets_of(path), [&](const boost::filesystem::path& target) {
    // Most of a revision is links to the work tree.
    return std::ranges::any_of(std::array{&before_, &after_}, [&](const Repository* side) {
      const auto key = key_in(".", target.lexically_relative(side->path_of(".")).string());
      return !key.starts_with("..") && (is_named(key) || is_within(after_.focus(), key));
    });
  });
}

bool Scope::is_named_and_differs(const std::string& key) const {
  return differs(key) && (is_named(key) || overlaps(before_.path_of(key)) || overlaps(after_.path_of(key)));
}

// Neither a chart's files nor those that Butane includes need be YAML, so they are not among the found ones.
bool Scope::reaches(const Repository& side, const std::string& key, const Part& part) const {
  const auto counts = [&](const std::string& file) { return is_named_and_differs(file); };
  const auto is_in_scope = [&](const std::string& path) { return overlaps(path); };
  const auto includes_a_change = [&](const std::string& source) {
    return (is_named(source) || std::ranges::any_of(paths_included_by_butane(side, source), is_in_scope)) &&
           (differs(source) || included_by_butane(before_, source) != included_by_butane(after_, source));
  };
  const auto is_used_chart = [&](const std::string& chart) {
    return !chart.empty() && is_in_scope(side.path_of(chart));
  };
  return (!part.unread.empty() && std::ranges::any_of(all_dependencies_of(side, key), is_used_chart)) ||
         (part.overlay != nullptr && std::ranges::any_of(part.overlay->files, counts)) ||
         std::ranges::any_of(part.files, counts) || std::ranges::any_of(part.files, includes_a_change);
}

bool Scope::has_cluster(const std::string& key, const Part& old, const Part& now) const {
  return is_named(key) || reaches(before_, key, old) || reaches(after_, key, now);
}

bool Scope::may_have_caused(const fragments::Unread& unread) const {
  return after_.focus() == "." || has_change_ || has(before_.key_of(unread.file)) || has(after_.key_of(unread.file));
}

}  // namespace mcd::local
