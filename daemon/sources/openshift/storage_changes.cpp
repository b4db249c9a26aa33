#include "daemon/sources/openshift/storage_changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"

namespace mcd::openshift {
namespace {

using nlohmann::json;

// The CRD's limits.
constexpr std::size_t most_changes = 32;
constexpr std::size_t longest_field_path = 70;
constexpr std::size_t longest_diff = 4096;
// The deepest field of Ignition's storage is luks[0].clevis.tang[0].url.
constexpr int deepest_field = 5;

// A LUKS key with the headers that fetch it and its hash, and the free-form settings of a Clevis pin.
bool is_secret_field(const std::string& key) { return key == "keyFile" || key == "config"; }

void withhold(json& value, bool is_secret) {
  if (is_secret ||
      (value.is_string() &&
       !secrets::credentials_in(value.get_ref<const std::string&>(), secrets::Reading::any_text).empty())) {
    value = std::string(secrets::withheld_mark);
  } else if (value.is_structured()) {
    for (auto each = value.begin(); each != value.end(); ++each) {
      withhold(*each, value.is_object() && is_secret_field(each.key()));
    }
  }
}

std::string diff_line(char sign, json value, bool is_secret, std::size_t room) {
  if (value.is_null()) return "";
  withhold(value, is_secret);
  return fmt::format("{} {}\n", sign, text::truncated(kube::serialized(value), room - 3));
}

// Absence is null.
struct Comparison {
  std::vector<StorageChange> changes;

  void compare(const std::string& path, const json& before, const json& after, int depth, bool is_secret = false) {
    if (before == after) return;
    const std::size_t earlier = changes.size();
    if (depth > 0 && !is_secret && before.is_object() && after.is_object()) members(path, before, after, depth - 1);
    if (depth > 0 && !is_secret && before.is_array() && after.is_array()) items(path, before, after, depth - 1);
    const auto fits = [](const StorageChange& change) { return change.field_path.size() <= longest_field_path; };
    if (changes.size() > earlier && std::all_of(changes.begin() + static_cast<long>(earlier), changes.end(), fits))
      return;
    changes.resize(earlier);
    const std::size_t room = before.is_null() || after.is_null() ? longest_diff : longest_diff / 2;
    changes.push_back({path, diff_line('-', before, is_secret, room) + diff_line('+', after, is_secret, room)});
  }

  // The keys are those of Ignition's schema, which are letters alone.
  void members(const std::string& path, const json& before, const json& after, int depth) {
    std::set<std::string> keys;
    for (const json* side : {&before, &after}) {
      for (auto each = side->begin(); each != side->end(); ++each) keys.insert(each.key());
    }
    for (const std::string& key : keys) {
      compare(fmt::format("{}.{}", path, key), kube::value_at(before, {key.c_str()}),
              kube::value_at(after, {key.c_str()}), depth, is_secret_field(key));
    }
  }

  // A common end is left out, so that an item which comes or goes does not show as a change to all that follow.
  void items(const std::string& path, const json& before, const json& after, int depth) {
    std::size_t old_size = before.size();
    std::size_t new_size = after.size();
    while (old_size > 0 && new_size > 0 && before[old_size - 1] == after[new_size - 1]) {
      --old_size;
      --new_size;
    }
    const json none;
    for (std::size_t index = 0; index < std::max(old_size, new_size); ++index) {
      compare(fmt::format("{}[{}]", path, index), index < old_size ? before[index] : none,
              index < new_size ? after[index] : none, depth);
    }
  }
};

json section_of(const std::map<std::string, std::string>& provisioning, const std::string& name) {
  const auto found = provisioning.find(name);
  return found == provisioning.end() ? json() : json::parse(std::string_view(found->second));
}

}  // namespace

std::vector<StorageChange> storage_changes(const std::map<std::string, std::string>& provisioned,
                                           const std::map<std::string, std::string>& current) {
  for (int depth = deepest_field;; --depth) {
    Comparison comparison;
    for (const std::string name : {"storage.disks", "storage.filesystems", "storage.luks", "storage.raid"}) {
      comparison.compare("spec.config." + name, section_of(provisioned, name), section_of(current, name), depth);
    }
    if (comparison.changes.size() <= most_changes) return std::move(comparison.changes);
  }
}

}  // namespace mcd::openshift
