#include "daemon/sources/local/deliveries.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <boost/filesystem/path.hpp>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::contains;

bool patches_a_path(std::string_view text) { return contains(text, "/spec/source") || contains(text, "/spec/path"); }

constexpr std::string_view subscriptions_api = "apps.open-cluster-management.io/";
constexpr std::string_view git_note = "apps.open-cluster-management.io/git";

// One with a space counts whole too, since a placeholder or a comment may follow the space.
void add_values(std::string_view text, std::string_view key, std::vector<std::string>& values) {
  // Only Flux lets a path begin with a slash, as that of a JSON patch does.
  const bool is_of_flux = contains(text, "sourceRef");
  for (auto at = text.find(key); at != text.npos; at = text.find(key, at + 1)) {
    auto rest = text.substr(std::min(text.find_first_not_of("\"': \t", at + key.size()), text.size()));
    if (rest.starts_with('/') && !is_of_flux) continue;
    rest.remove_prefix(rest.starts_with('/') ? 1 : 0);
    const auto whole = text::trimmed(rest.substr(0, rest.find_first_of("\"',#\r\n}")));
    values.emplace_back(whole.substr(0, whole.find_first_of(" \t")));
    if (whole != values.back() && !contains(whole, "{")) values.emplace_back(whole);
  }
}

std::string path_of_subscription(const rendering::Value& notes) {
  const std::string api(git_note);
  return notes[api + "-path"].text + notes[api + "hub-path"].text;
}

}  // namespace

bool may_deliver(std::string_view text) {
  return (contains(text, "argoproj.io/") && contains(text, "Application")) || contains(text, ".toolkit.fluxcd.io/") ||
         (contains(text, subscriptions_api) && (contains(text, "Subscription") || contains(text, git_note))) ||
         patches_a_path(text);
}

std::string path_of_source(const rendering::Value& value) {
  if (!fragments::names_an_object(value["sourceRef"])) return value["path"].text + path_of_subscription(value);
  // Flux takes the top for a missing path. Its automation of images has a source too, and delivers nothing.
  const std::string& path = value[value["chart"] ? "chart" : "path"].text;
  return value["git"] ? "" : key_in(".", path);
}

bool subscribes_to_all(const rendering::Value& object) {
  return object["apiVersion"].text.starts_with(subscriptions_api) && object["kind"].text == "Subscription" &&
         path_of_subscription(object["metadata"]["annotations"]).empty();
}

bool source_recurses(const rendering::Value& value) {
  return value["directory"]["recurse"].is_true() || fragments::names_an_object(value["sourceRef"]) ||
         !path_of_subscription(value).empty();
}

bool may_recurse(std::string_view text) {
  return contains(text, "recurse") || contains(text, "sourceRef") || contains(text, git_note);
}

std::vector<std::string> paths_named_in(std::string_view text) {
  std::vector<std::string> paths;
  add_values(text, "path", paths);
  if (contains(text, "HelmRelease")) add_values(text, "chart", paths);
  if (patches_a_path(text)) add_values(text, "value", paths);
  // A block, an anchor, an alias or a tag comes before the value, or in its place.
  const auto needs_parsing = [](const std::string& path) { return path.find_first_of(">|&*!") == 0; };
  if (std::ranges::none_of(paths, needs_parsing)) return paths;
  for (const auto& document : fragments::documents_or_none(text)) {
    fragments::has_any(document, [&](const rendering::Value& each) {
      if (each.key == "path" && !each.text.empty()) paths.emplace_back(text::trimmed(each.text));
      return false;
    });
  }
  return paths;
}

std::vector<std::string> words_in(std::string_view text) {
  constexpr std::string_view gaps = "\"', \t\r\n[]\\";
  std::vector<std::string> words;
  const auto filled = as_pattern(std::string(text));
  for (std::size_t at = 0, end = 0; (at = filled.find_first_not_of(gaps, end)) != std::string::npos;) {
    end = filled.find_first_of(gaps, at);
    words.push_back(filled.substr(at, end - at));
  }
  return words;
}

std::optional<std::string> path_in_other_source(const std::string& name) {
  const auto slash = name.find('/');
  return name.starts_with('$') && slash != std::string::npos ? std::optional(name.substr(slash + 1)) : std::nullopt;
}

std::string as_pattern(std::string path, const rendering::Value& values) {
  for (std::size_t at = 0; (at = path.find("{{", at)) != std::string::npos;) {
    const auto end = std::min(path.find("}}", at), path.size());
    const auto inside = path.substr(at + 2, end - at - 2);
    const auto name = text::trimmed(inside);
    const rendering::Value& value = values[name.substr(name.starts_with('.') ? 1 : 0)];
    const auto filled = value.type == rendering::Value::Type::text ? value.text : "*";
    path.replace(at, end + 2 - at, filled);
    at += filled.size();
  }
  return path;
}

void Deliveries::add_file(const std::string& key, std::string_view bytes) {
  const bool is_generator = fragments::may_hold_kind(bytes, "PolicyGenerator");
  if (!is_generator && !may_deliver(bytes)) return;
  for (const auto& named : paths_named_in(bytes)) {
    if (named.empty()) continue;
    recurses_[is_generator ? key_in(folder_of(key), named) : key_of(named)] |= may_recurse(bytes);
    if (contains(bytes, "directory") && (contains(bytes, "include") || contains(bytes, "exclude")))
      picked_.insert(key_of(named));
  }
  if (!contains(bytes, "ApplicationSet")) return;
  for (const auto& document : fragments::documents_or_none(bytes)) {
    if (document["kind"].text == "ApplicationSet") add_patterns(document["spec"], false);
  }
}

// A path that begins with a placeholder may be any text of a generator, or the folder of a file that one finds.
void Deliveries::add_patterns(const rendering::Value& value, bool is_of_generator) {
  for (const auto& item : value.items) {
    if (!item["exclude"].is_true()) add_patterns(item, is_of_generator || value.key == "generators");
  }
  std::string pattern = value.text;
  if (pattern.empty() || pattern.starts_with('{') || !(is_of_generator || value.key == "path")) return;
  pattern = as_pattern(std::move(pattern));
  pattern = key_of(fragments::is_input_name(pattern) ? folder_of(pattern) : pattern);
  if (pattern != ".") patterns_.insert(pattern);
}

bool Deliveries::names(const std::string& folder) const {
  return recurses_.contains(folder) || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           return ::fnmatch(pattern.c_str(), folder.c_str(), contains(pattern, "**") ? 0 : FNM_PATHNAME) == 0;
         });
}

bool Deliveries::may_name_within(const std::string& folder) const {
  const auto own = folder + '/';
  const auto named = recurses_.lower_bound(own);
  const auto may_lie_in_it = [&](const std::string& pattern) {
    const auto fixed = pattern.substr(0, pattern.find('*'));
    return fixed.starts_with(own) || (fixed != pattern && own.starts_with(fixed));
  };
  return names(folder) || (named != recurses_.end() && named->first.starts_with(own)) ||
         std::ranges::any_of(patterns_, may_lie_in_it);
}

std::optional<std::string> Deliveries::folder_with(const std::string& key) const {
  for (auto folder = key; folder != ".";) {
    folder = folder_of(folder);
    const auto found = recurses_.find(folder);
    if (folder == folder_of(key) ? names(folder) : found != recurses_.end() && found->second) return folder;
  }
  return std::nullopt;
}

std::string Deliveries::key_from_top(const std::string& path) const {
  const boost::filesystem::path top = "/";
  return key_in(".", (top / path).lexically_normal().lexically_relative(top / from_top_).string());
}

// The folder may also be a copy of a whole repository, within another.
std::string Deliveries::key_of(const std::string& path) const {
  const auto plain = key_in(".", path);
  if (plain == from_top_) return ".";
  return plain.starts_with(from_top_ + '/') ? plain.substr(from_top_.size() + 1) : plain;
}

}  // namespace mcd::local
