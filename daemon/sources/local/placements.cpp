#include "daemon/sources/local/placements.hpp"

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/overlay_content.hpp"
#include "daemon/sources/local/waits.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"

namespace mcd::local {
namespace {

using fragments::Unread;
using rendering::contains;
using rendering::Value;

const std::string& kind_of(const Manifest& manifest) { return manifest.object["kind"].text; }
const std::string& name_of(const Manifest& manifest) { return name_of(manifest.object); }
const std::string& namespace_of(const Manifest& manifest) { return manifest.object["metadata"]["namespace"].text; }

std::string skipping_of(const Manifest& manifest) { return fragments::skipping_of(manifest.object); }

bool is_of_clusters(const Manifest& manifest) {
  return kind_of(manifest).starts_with("ManagedCluster") ||
         rendering::has_word("ClusterInstance SiteConfig", kind_of(manifest));
}

// The texts beneath each member that has one of these keys.
void add_texts(const Value& value, std::string_view keys, bool is_beneath, std::vector<std::string>& texts) {
  is_beneath = is_beneath || (!value.key.empty() && rendering::has_word(keys, value.key));
  if (is_beneath && !value.text.empty()) texts.push_back(value.text);
  for (const Value& item : value.items) add_texts(item, keys, is_beneath, texts);
}

std::vector<std::string> texts_in(const Value& value, std::string_view keys) {
  std::vector<std::string> texts;
  add_texts(value, keys, false, texts);
  return texts;
}

// A cluster that is not available applies nothing, whether or not a rule asks for that.
std::string selection_of(Value spec) {
  const auto is_availability = [](const Value& each) {
    return each["type"].text == "ManagedClusterConditionAvailable" && each["status"].text == "True";
  };
  if (std::ranges::all_of(spec["clusterConditions"].items, is_availability)) spec.take("clusterConditions");
  return json_text_of(spec);
}

// Digests of which clusters have which value of one label.
struct Label {
  std::string digest;
  std::map<std::string, std::string> by_value;

  // Terms that only name values, as most do, ask about no other. An empty one may stand for any.
  std::string digest_for(const Value& terms) const {
    const auto is_open = [](const Value& each) {
      return (each.type == Value::Type::text && each.text.empty()) || contains(each.text, "Exist") ||
             contains(each.text, "NotIn") || contains(each.text, "{{");
    };
    if (fragments::has_any(terms, is_open)) return digest;
    std::string digests;
    for (const auto& [value, own] : by_value) {
      const auto is_it = [&value = value](const Value& each) { return fragments::text_of_label(each) == value; };
      if (fragments::has_any(terms, is_it)) digests += own;
    }
    return digests;
  }
};

// Policies, sets, placements and bindings refer to each other by name, whatever file or overlay each is in.
class Hub {
 public:
  explicit Hub(const std::vector<Manifest>& manifests) : all_(manifests) {
    std::map<std::string, std::map<std::string, std::set<std::string>>> labels;
    for (const Manifest& each : manifests) {
      if (kind_of(each).starts_with("ManagedClusterSet")) cluster_sets_.push_back(&each);
      for (const auto& [cluster, key, value] : fragments::cluster_labels_of(each.object))
        labels[key][value].insert(cluster);
      if (!is_policy_generator(each.object)) {
        by_name_.emplace(name_of(each), &each);
        continue;
      }
      // A generator stands for the policies and the sets that it makes.
      for (const auto& name : texts_in(each.object, "name policySets")) by_name_.emplace(name, &each);
      for (const auto& name : texts_in(each.object, "policyName")) by_name_.emplace(name_of(each) + '-' + name, &each);
    }
    for (const auto& [key, values] : labels) {
      Label& label = labels_[key];
      for (const auto& [value, clusters] : values)
        label.digest += label.by_value[value] =
            rendering::sha256_hex(value + '\n' + text::joined({clusters.begin(), clusters.end()}, "\n"));
      label.digest = rendering::sha256_hex(label.digest);
    }
    for (const Manifest& each : manifests) bind(each);
  }

  // Whether nothing elsewhere can take part in these bindings.
  bool is_closed() const { return !has_loose_end_; }

  std::string places_of(const Manifest& each) {
    return text::joined({places_[&each].begin(), places_[&each].end()}, "\n");
  }

  // A policy that is new or gone is judged by what it holds. To place one that only informs applies nothing.
  std::vector<Unread> unread() {
    std::vector<Unread> found;
    for (const Manifest& each : all_) {
      const auto where = places_of(each);
      // A cluster that loses a policy keeps its objects, unless the policy prunes them.
      const auto add = [&](const std::string& owner, bool only_informs) {
        const bool applies = !only_informs || fragments::says_enforce(where);
        const bool is_inert = where.empty() && !contains(json_text_of(each.object), "pruneObjectBehavior");
        found.push_back({each.file, each.object.place.line, "has a policy whose placement changes",
                         applies ? where : "", owner, is_inert ? Unread::Inert::to_add : Unread::Inert::never});
      };
      if (is_policy_generator(each.object))
        add(each.key + name_of(each), !fragments::says_enforce(json_text_of(each.object)));
      if (kind_of(each) != "Policy") continue;
      const auto held = fragments::unwrap(each.object);
      if (held.objects.empty() && held.unreadable.empty()) continue;
      const bool only_informs =
          std::ranges::all_of(held.actions, [](const auto& one) { return one.second == "inform"; });
      add(each.overlay + ' ' + each.key + ' ' + name_of(each), only_informs);
      // An object can move to another policy, and a policy can get another name or file.
      for (const auto& [object, action] : held.actions) add(each.overlay + ' ' + object, action == "inform");
    }
    return found;
  }

  // What may place a policy that is not among the manifests.
  std::vector<Unread> loose_ends() {
    std::vector<Unread> found;
    for (const Manifest& each : all_) {
      const bool is_unused = rendering::has_word("Placement PlacementRule", kind_of(each)) && !used_.contains(&each);
      if (!is_unused && !for_others_.contains(&each)) continue;
      found.push_back({each.file, each.object.place.line, "may place a policy that is not among these files",
                       is_unused ? placement_named(name_of(each), each) : for_others_.at(&each)});
    }
    return found;
  }

 private:
  // A collection of examples repeats its names, so the nearest ones count.
  std::vector<const Manifest*> named(const std::string& name, std::string_view kinds, const Manifest& from) {
    std::map<int, std::vector<const Manifest*>> by_distance;
    for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) {
      const Manifest& each = *at->second;
      const bool is_elsewhere =
          !namespace_of(each).empty() && !namespace_of(from).empty() && namespace_of(each) != namespace_of(from);
      if (!rendering::has_word(kinds, kind_of(each)) || is_elsewhere) continue;
      by_distance[each.overlay != from.overlay ? 2 : each.key != from.key ? 1 : 0].push_back(&each);
    }
    has_loose_end_ = has_loose_end_ || by_distance.empty();
    return by_distance.empty() ? std::vector<const Manifest*>() : by_distance.begin()->second;
  }

  // Returns the names that lead to none.
  std::string add_policies(const std::string& name, const Manifest& from, std::set<const Manifest*>& all) {
    const auto found = named(name, "Policy PolicySet PolicyGenerator PolicyGenTemplate", from);
    std::string unknown = found.empty() ? name + '\n' : "";
    for (const Manifest* each : found) {
      if (!all.insert(each).second) continue;
      for (const Value& member : each->object["spec"]["policies"].items)
        unknown += add_policies(member.text, *each, all);
    }
    return unknown;
  }

  // The sets that the object may draw on, and the labels that it asks about.
  std::string clusters_for(const Manifest& by) const {
    const Value& own = is_policy_generator(by.object) ? by.object : by.object["spec"];
    const auto terms = namespace_of(by) + json_text_of(own);
    std::set<std::string> clusters;
    for (const Manifest* each : cluster_sets_) {
      if (contains(terms, namespace_of(*each))) clusters.insert(name_of(*each) + json_text_of(each->object["spec"]));
    }
    for (const auto& [key, label] : labels_) {
      const bool may_be_in_expression = contains(terms, "celExpressions") && contains(terms, key);
      if (key.ends_with("/clusterset") || may_be_in_expression) clusters.insert(key + label.digest);
      if (contains(terms, '"' + key + '"')) clusters.insert(key + label.digest_for(own));
    }
    return text::joined({clusters.begin(), clusters.end()}, "\n");
  }

  std::string clusters_for_file(const std::string& path) const {
    const auto name = '/' + without_way_up(path);
    std::string clusters;
    for (const Manifest& each : all_) {
      if (kind_of(each).starts_with("Placement") && ('/' + each.key).ends_with(name)) clusters += clusters_for(each);
    }
    return clusters;
  }

  std::string placement_named(const std::string& name, const Manifest& from) {
    std::string terms;
    for (const Manifest* placement : named(name, "Placement PlacementRule", from)) {
      used_.insert(placement);
      terms += placement->overlay + ' ' + namespace_of(*placement) + selection_of(placement->object["spec"]) +
               skipping_of(*placement) + clusters_for(*placement);
    }
    // Another repository may have the placement.
    return terms.empty() ? name : terms;
  }

  void place(const std::vector<std::string>& names, const Manifest& by, const Manifest& from, std::string where) {
    std::set<const Manifest*> bound;
    std::string unknown;
    for (const auto& name : names) unknown += add_policies(name, from, bound);
    if (!unknown.empty()) for_others_[&by] = unknown + where;
    for (const Manifest* each : bound) where += kind_of(*each) == "PolicySet" ? skipping_of(*each) : "";
    // A file that no overlay lists may be applied by nothing.
    for (const Manifest* policy : bound) places_[policy].insert(by.overlay + where);
  }

  void bind(const Manifest& each) {
    const Value& object = each.object;
    if (is_policy_generator(each.object)) {
      if (auto clusters = clusters_for(each); !clusters.empty()) places_[&each].insert(std::move(clusters));
      for (const auto& name : texts_in(object, "placementName placementRuleName"))
        places_[&each].insert(placement_named(name, each));
      for (const auto& path : texts_in(object, "placementPath placementRulePath")) {
        if (auto clusters = clusters_for_file(path); !clusters.empty()) places_[&each].insert(std::move(clusters));
      }
    } else if (kind_of(each) == "PlacementBinding") {
      place(texts_in(object["subjects"], "name"), each, each,
            json_text_of(object["bindingOverrides"]) + object["subFilter"].text + skipping_of(each) +
                placement_named(object["placementRef"]["name"].text, each));
    } else if (kind_of(each) == "ClusterGroupUpgrade" && !object["spec"]["enable"].is_false()) {
      // It takes policies from any namespace.
      Manifest anywhere{.key = each.key, .overlay = each.overlay};
      const auto terms = json_text_of(object["spec"]) + skipping_of(each);
      place(texts_in(object, "managedPolicies"), each, anywhere,
            "enforce " + name_of(each) + terms + clusters_for(each));
    }
  }

  const std::vector<Manifest>& all_;
  std::multimap<std::string, const Manifest*> by_name_;
  std::vector<const Manifest*> cluster_sets_;  // With their bindings.
  std::map<std::string, Label> labels_;        // By the key.
  std::map<const Manifest*, std::set<std::string>> places_;
  std::set<const Manifest*> used_;  // Placements.
  // The terms of each binding or upgrade whose policies are not all here.
  std::map<const Manifest*, std::string> for_others_;
  bool has_loose_end_ = false;
};

const Topic& hub_objects() {
  static const Topic topic{[](std::string_view text) {
                             return contains(text, "open-cluster-management.io/") || contains(text, "Placement") ||
                                    contains(text, "PolicySet") || contains(text, "ran.openshift.io/") ||
                                    contains(text, "ClusterGroupUpgrade");
                           },
                           [](const Value& object) {
                             return object["kind"].text == "Policy" ||
                                    rendering::has_word(fragments::placing_kinds, object["kind"].text);
                           }};
  return topic;
}

// All but the contents of the objects that the policies hold.
std::multiset<std::string> outline_of(const std::vector<Manifest>& manifests, bool (*counts)(const Manifest&)) {
  std::multiset<std::string> outline;
  for (const Manifest& each : manifests) {
    if (!counts(each)) continue;
    std::string line = each.overlay + ' ' + each.key + ' ';
    if (kind_of(each) == "Policy") {
      const auto held = fragments::unwrap(each.object);
      if (held.objects.empty() && held.unreadable.empty()) continue;
      line += namespace_of(each) + ' ' + name_of(each);
      for (const auto& [object, action] : held.actions) line += object + action;
    } else {
      line += json_text_of(each.object);
    }
    outline.insert(std::move(line));
  }
  return outline;
}

// Whether its sources show that its bindings have nothing to do with another overlay's objects.
bool keeps_to_itself(const Repository& repository, const std::string& overlay) {
  const auto edits = edits_of(repository, repository.overlays().at(overlay));
  return Hub(sources_of(repository, overlay, hub_objects())).is_closed() && !contains(edits, "placementRef") &&
         !contains(edits, "subjects") && !contains(edits, "/policies") && !contains(edits, "policies:");
}

bool may_edit_waits(const Repository& repository, const std::string& overlay) {
  const auto edits = edits_of(repository, repository.overlays().at(overlay));
  return contains(edits, "ependencies") || contains(edits, "remediationAction") || contains(edits, "namePrefix") ||
         contains(edits, "nameSuffix");
}

// What is waited for may come from any generator, and not only from one for nodes.
std::vector<Unread> waits_among(std::vector<Manifest> manifests, const Repository& repository) {
  std::erase_if(manifests, [](const Manifest& each) { return is_policy_generator(each.object); });
  std::ranges::move(policy_generators_in(repository), std::back_inserter(manifests));
  Hub hub(manifests);
  return waits_in(manifests, repository, [&](const Manifest& each) { return hub.places_of(each); });
}

bool has_policy_for_nodes(const Repository& repository) {
  return std::ranges::any_of(repository.found_files(), [&](const std::string& key) {
    return contains(repository.file(key).bytes, "open-cluster-management.io/") && repository.may_change_nodes(key);
  });
}

}  // namespace

std::vector<Unread> changed_placements(Sides& sides, const Plugins& plugins) {
  const Repository& before = sides.before.repository();
  const Repository& after = sides.after.repository();
  // Only a repository shows all that there is.
  const bool is_whole = before.has_structure() || after.has_structure();
  if (is_whole && plugins.before.empty() && plugins.after.empty() && !has_policy_for_nodes(before) &&
      !has_policy_for_nodes(after))
    return {};

  Shares shares(sides, hub_objects());
  const auto are_the_same = [&](bool (*counts)(const Manifest&)) {
    return outline_of(shares.before.manifests, counts) == outline_of(shares.after.manifests, counts);
  };
  const bool is_the_same = are_the_same([](const Manifest&) { return true; });
  const bool may_wait = has_waits(before) || has_waits(after);
  for (const auto& each : plugins.before) shares.before.manifests.push_back(each.manifest);
  for (const auto& each : plugins.after) shares.after.manifests.push_back(each.manifest);
  const bool is_closed = are_the_same(is_of_clusters) && Hub(shares.before.manifests).is_closed() &&
                         Hub(shares.after.manifests).is_closed();
  for (const auto& overlay : shares.unchanged) {
    const bool may_be_bound = !is_the_same && !(is_closed && keeps_to_itself(after, overlay));
    if (!may_be_bound && !may_wait) continue;
    Share both{after};
    const bool is_built = may_be_bound || may_edit_waits(after, overlay);
    if (is_built) both.add_overlay(sides.after, overlay, hub_objects());
    // Its sources are the next best thing.
    if (!is_built || !both.unread.empty()) both.manifests = sources_of(after, overlay, hub_objects());
    for (Manifest& each : both.manifests) each.overlay = overlay;
    for (Share* share : {&shares.before, &shares.after})
      share->manifests.insert(share->manifests.end(), both.manifests.begin(), both.manifests.end());
  }
  return shares.differing([&](const auto& manifests, const Repository& repository) {
    Hub hub(manifests);
    auto unread = hub.unread();
    if (!is_whole) std::ranges::move(hub.loose_ends(), std::back_inserter(unread));
    if (may_wait) std::ranges::move(waits_among(manifests, repository), std::back_inserter(unread));
    return unread;
  });
}

}  // namespace mcd::local
