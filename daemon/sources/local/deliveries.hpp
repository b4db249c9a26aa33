#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

namespace mcd::local {

// Whether the text may hold or patch an Argo CD Application, an object of Flux or a Subscription of ACM.
bool may_deliver(std::string_view text);
// The relative value of each `path` key, and each that a JSON patch may give it. Most texts need no parsing for this.
std::vector<std::string> paths_named_in(std::string_view text);
// The folder or the chart that a value names, if it is the source of such an object.
std::string path_of_source(const rendering::Value& value);
// Whether it is a Subscription of ACM with no path, which takes a chart or the top of a repository.
bool subscribes_to_all(const rendering::Value& object);
// Whether the folders beneath that one are delivered too.
bool source_recurses(const rendering::Value& value);
// The same, found with no parsing. It may be wrongly true.
bool may_recurse(std::string_view text);
// What may be a path in the text, found with no parsing.
std::vector<std::string> words_in(std::string_view text);
// "a.yaml" for "$values/a.yaml", which is in another of an Application's sources. That may be this repository.
std::optional<std::string> path_in_other_source(const std::string& name);
// An ApplicationSet's path, with these values in its placeholders, and a star in each of the others.
std::string as_pattern(std::string path, const rendering::Value& values = {});

// The folders of a repository that its Applications, generators of policies and the like name.
class Deliveries {
 public:
  // `from_top` is the repository's path in its checkout.
  explicit Deliveries(std::string from_top) : from_top_(std::move(from_top)) {}

  void add_file(const std::string& key, std::string_view bytes);

  bool names(const std::string& folder) const;
  // That folder, or one beneath it.
  bool may_name_within(const std::string& folder) const;
  // The nearest folder that this file is taken from.
  std::optional<std::string> folder_with(const std::string& key) const;
  // Whether that delivery may include or exclude files by their names.
  bool picks_among(const std::string& key) const { return picked_.contains(folder_with(key).value_or("")); }
  // For a path that an Application names, which starts at the top of the checkout.
  std::string key_of(const std::string& path) const;
  // The same for any path of the checkout, so it may begin with "..".
  std::string key_from_top(const std::string& path) const;
  const std::string& from_top() const { return from_top_; }

 private:
  void add_patterns(const rendering::Value& value, bool is_of_generator);

  std::string from_top_;
  std::map<std::string, bool> recurses_;  // Whether its subfolders may be taken too, by the folder's key.
  std::set<std::string> picked_;
  std::set<std::string> patterns_;  // An ApplicationSet's, in which a star stands for a name.
};

}  // namespace mcd::local
