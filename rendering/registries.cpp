#include "rendering/registries.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "rendering/toml.hpp"

namespace mcd::rendering {
namespace {

constexpr std::string_view digest_only = "digest-only";

struct Registry {
  std::string prefix;
  std::string location;
  bool blocked = false;
  bool insecure = false;
  bool mirror_by_digest_only = false;
  std::multimap<std::string, std::string> mirrors;  // Location to pull-from-mirror.
  bool operator==(const Registry&) const = default;
};

struct Registries {
  std::vector<std::string> search;
  std::map<std::string, Registry> by_scope;
};

template <typename Type>
const auto& as(const toml::node& node) {
  const auto* typed = node.as<Type>();
  if (typed == nullptr) throw std::runtime_error("wrong type");
  return *typed;
}

template <typename Type>
Type member(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  return node == nullptr ? Type{} : as<Type>(*node).get();
}

const toml::array& list(const toml::table& table, std::string_view key) {
  static const toml::array none;
  const toml::node* node = table.get(key);
  return node == nullptr ? none : as<toml::array>(*node);
}

Registries parse_registries(std::string_view text) {
  const toml::table root = parse_foreign_toml(text);
  Registries registries;
  for (const toml::node& name : list(root, "unqualified-search-registries")) {
    registries.search.push_back(as<std::string>(name).get());
  }
  for (const toml::node& node : list(root, "registry")) {
    const toml::table& table = as<toml::table>(node);
    Registry registry{.prefix = member<std::string>(table, "prefix"),
                      .location = member<std::string>(table, "location"),
                      .blocked = member<bool>(table, "blocked"),
                      .insecure = member<bool>(table, "insecure"),
                      .mirror_by_digest_only = member<bool>(table, "mirror-by-digest-only")};
    for (const toml::node& mirror_node : list(table, "mirror")) {
      const toml::table& mirror = as<toml::table>(mirror_node);
      registry.mirrors.emplace(member<std::string>(mirror, "location"),
                               member<std::string>(mirror, "pull-from-mirror"));
    }
    const std::string scope = registry.prefix.empty() ? registry.location : registry.prefix;
    registries.by_scope[scope] = std::move(registry);
  }
  return registries;
}

bool is_safe_addition(const Registry& added) {
  if (added.mirrors.empty()) return added.mirror_by_digest_only;
  return std::ranges::all_of(added.mirrors, [](const auto& mirror) { return mirror.second == digest_only; });
}

bool is_safe_edit(const Registry& old, const Registry& edited) {
  if (old == edited) return true;
  if (old.prefix != edited.prefix || old.location != edited.location || old.blocked != edited.blocked ||
      old.insecure != edited.insecure) {
    return false;
  }
  const auto is_kept = [&](const auto& mirror) { return edited.mirrors.contains(mirror.first); };
  const auto is_safe = [&](const auto& mirror) {
    if (mirror.second == digest_only) return true;
    if (!old.mirrors.contains(mirror.first)) return edited.mirror_by_digest_only;
    return old.mirrors.lower_bound(mirror.first)->second == mirror.second;
  };
  return std::ranges::all_of(old.mirrors, is_kept) && std::ranges::all_of(edited.mirrors, is_safe);
}

bool is_safe_change(const Registries& before, const Registries& after) {
  if (before.search.size() > after.search.size() ||
      !std::equal(before.search.begin(), before.search.end(), after.search.begin())) {
    return false;
  }
  const auto is_kept = [&](const auto& registry) { return after.by_scope.contains(registry.first); };
  const auto is_safe = [&](const auto& registry) {
    const auto old = before.by_scope.find(registry.first);
    return old == before.by_scope.end() ? is_safe_addition(registry.second)
                                        : is_safe_edit(old->second, registry.second);
  };
  return std::ranges::all_of(before.by_scope, is_kept) && std::ranges::all_of(after.by_scope, is_safe);
}

}  // namespace

bool registries_change_needs_drain(std::string_view before, std::string_view after) {
  try {
    return !is_safe_change(parse_registries(before), parse_registries(after));
  } catch (const std::length_error&) {
    return true;
  } catch (const std::runtime_error&) {
    return true;
  }
}

bool has_registry_of_wrong_shape(std::string_view text) {
  try {
    return parse_registries(text).by_scope.contains("");
  } catch (const std::length_error&) {
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

}  // namespace mcd::rendering
