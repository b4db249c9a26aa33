#include "rendering/fragments/audiences.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

std::string id_of(const Value& object, const Value& name) {
  return object["metadata"]["namespace"].text + '/' + name.text;
}
std::string id_of(const Value& object) { return id_of(object, object["metadata"]["name"]); }

// One side's files, with its policies taken out.
class Sorted {
 public:
  explicit Sorted(std::vector<InputFile> files) {
    for (InputFile& file : files) {
      auto documents = rendering::contains(file.bytes, policies_api) && !file.built ? documents_or_none(file.bytes)
                                                                                    : std::vector<Value>();
      if (file.built) documents.push_back(std::move(file.built));
      if (documents.empty()) {
        has_own_objects |= may_change_nodes(file.bytes);
        own.push_back(std::move(file));
        continue;
      }
      for (Value& object : documents) {
        if (object.type == Value::Type::object)
          add({.name = file.name, .built = std::move(object), .carrier = file.carrier});
      }
    }
  }

  // Unset if this side lacks the policy.
  std::optional<std::set<std::string>> placements_of(const std::string& policy) const {
    if (!policies.contains(policy)) return std::nullopt;
    std::set<std::string> all;
    for (auto [at, end] = sets_.equal_range(policy); at != end; ++at) add_placements("PolicySet " + at->second, all);
    add_placements("Policy " + policy, all);
    // One that nothing here binds may go anywhere.
    return all.empty() ? std::set{policy} : all;
  }

  bool has_one_placement() const {
    return std::ranges::all_of(policies, [&](const auto& each) {
      return placements_of(each.first) == placements_of(policies.begin()->first);
    });
  }

  std::vector<InputFile> own;
  std::map<std::string, std::vector<InputFile>> policies;
  bool has_own_objects = false;

 private:
  void add(InputFile file) {
    const Value& object = file.built;
    if (is_binding_or_set(object)) {
      for (const Value& member : object["spec"]["policies"].items) sets_.emplace(id_of(object, member), id_of(object));
      for (const Value& subject : object["subjects"].items) {
        const std::string kind = subject["kind"] ? subject["kind"].text : "Policy";
        bindings_.emplace(kind + ' ' + id_of(object, subject["name"]),
                          "at " + id_of(object, object["placementRef"]["name"]));
      }
    } else if (!holds_node_object(object)) {
      own.push_back(std::move(file));
    } else if (object["kind"].text == "Policy" && object["apiVersion"].text.starts_with(policies_api)) {
      policies[id_of(object)].push_back(std::move(file));
    } else {
      has_own_objects = true;
      own.push_back(std::move(file));
    }
  }

  void add_placements(const std::string& subject, std::set<std::string>& all) const {
    for (auto [at, end] = bindings_.equal_range(subject); at != end; ++at) all.insert(at->second);
  }

  std::multimap<std::string, std::string> sets_;      // Of each policy.
  std::multimap<std::string, std::string> bindings_;  // Each subject's placements.
};

}  // namespace

bool is_binding_or_set(const Value& object) {
  return rendering::has_word("PlacementBinding PolicySet", object["kind"].text);
}

std::vector<Audience> audiences_in(std::vector<InputFile> before, std::vector<InputFile> after) {
  Sorted old(std::move(before));
  Sorted now(std::move(after));
  std::set<std::string> policies;
  for (const Sorted* side : {&old, &now}) {
    for (const auto& each : side->policies) policies.insert(each.first);
  }
  std::map<std::array<std::set<std::string>, 2>, std::vector<std::string>> by_placements;
  for (const auto& policy : policies) {
    const auto was = old.placements_of(policy);
    const auto is = now.placements_of(policy);
    by_placements[{was.value_or(is.value_or(std::set<std::string>())),
                   is.value_or(was.value_or(std::set<std::string>()))}]
        .push_back(policy);
  }
  const bool is_one =
      old.has_one_placement() && now.has_one_placement() && !old.has_own_objects && !now.has_own_objects;
  std::vector<Audience> audiences;
  audiences.push_back({"", std::move(old.own), std::move(now.own)});
  for (const auto& [placements, together] : by_placements) {
    if (!is_one) audiences.push_back({together.front().substr(together.front().starts_with('/') ? 1 : 0)});
    for (const auto& policy : together) {
      std::ranges::move(old.policies[policy], std::back_inserter(audiences.back().before));
      std::ranges::move(now.policies[policy], std::back_inserter(audiences.back().after));
    }
  }
  return audiences;
}

}  // namespace mcd::fragments
