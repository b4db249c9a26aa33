#include "daemon/sources/local/waits.hpp"

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/named_files.hpp"
#include "daemon/sources/local/plugins.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using rendering::contains;
using rendering::Value;

// A policy, one of a policy's templates, or a set of policies.
struct Stage {
  const Manifest* manifest = nullptr;
  std::string state;  // A digest of all that bears on whether it is compliant.
  std::vector<std::string> awaited;
  bool applies_to_nodes = false;
};

void add_awaited(const Value& value, std::vector<std::string>& names) {
  for (const char* key : {"dependencies", "extraDependencies"}) {
    for (const Value& each : value[key].items) names.push_back(each["name"].text);
  }
}

const Value& setting_of(const Value& policy, const Value& defaults, std::string_view key) {
  return (policy[key] ? policy : defaults)[key];
}

// A generator numbers the templates of a policy after the first.
std::string without_number(const std::string& name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); }

class Stages {
 public:
  explicit Stages(const Repository& repository) : repository_(repository), files_(repository) {}

  void add(const Manifest& manifest, const std::string& places) {
    const Value& object = manifest.object;
    manifest_ = &manifest;
    context_ = manifest.overlay + places + fragments::skipping_of(object);
    if (is_policy_generator(object)) add_generator(object);
    if (object["kind"].text == "Policy") add_policy(object["metadata"]["name"].text, object["spec"]);
    if (object["kind"].text == "PolicySet") add_set(object["metadata"]["name"].text, object["spec"]);
  }

  std::vector<fragments::Unread> unread() const {
    std::vector<fragments::Unread> found;
    for (const auto& [name, stage] : by_name_) {
      if (!stage.applies_to_nodes) continue;
      const Manifest& own = *stage.manifest;
      std::set<const Stage*> before;
      add_stages_before(stage, before);
      std::set<std::string> states;
      for (const Stage* each : before) states.insert(each->state);
      found.push_back({own.file, own.object.place.line, "has a policy that waits for another, which changes",
                       text::joined({states.begin(), states.end()}, " "), "waits: " + own.overlay + ' ' + name});
    }
    return found;
  }

 private:
  Stage& add_stage(const std::string& name, const std::string& terms) {
    return by_name_.emplace(name, Stage{manifest_, rendering::sha256_hex(context_ + terms)})->second;
  }

  // A binding, an upgrade or a patch may enforce one that only informs.
  bool is_enforced(const std::string& actions) const {
    return contains(text::lowercase(actions + context_), "enforce");
  }

  void add_set(const std::string& name, const Value& set) {
    Stage& stage = add_stage(name, "");
    for (const Value& member : set["policies"].items) stage.awaited.push_back(member.text);
  }

  void add_policy(const std::string& name, const Value& spec) {
    Stage& whole = add_stage(name, json_text_of(spec));
    add_awaited(spec, whole.awaited);
    const auto shared = spec["remediationAction"].text + json_text_of(spec["disabled"]);
    for (const Value& entry : spec["policy-templates"].items) {
      const Value& inner = entry["objectDefinition"];
      Stage& stage = add_stage(inner["metadata"]["name"].text, shared + json_text_of(entry));
      add_awaited(spec, stage.awaited);
      add_awaited(entry, stage.awaited);
      add_awaited(entry, whole.awaited);
      stage.applies_to_nodes =
          fragments::holds_node_object(inner) && is_enforced(shared + inner["spec"]["remediationAction"].text);
    }
  }

  void add_generator(const Value& generator) {
    context_ += uses_of(repository_, manifest_->key);
    fragments::has_any(generator, [&](const Value& each) {
      if (each.key == "placement") context_ += json_text_of(each);
      if (each.key.ends_with("Path")) context_ += files_.text_of(each.text);
      return false;
    });
    const Value& defaults = generator["policyDefaults"];
    std::vector<std::string> earlier;
    for (const Value& policy : generator["policies"].items) {
      add_generated(policy, defaults, earlier);
      if (defaults["orderPolicies"].is_true()) earlier = {policy["name"].text};
      for (const Value& set : setting_of(policy, defaults, "policySets").items)
        add_stage(set.text, "").awaited.push_back(policy["name"].text);
    }
    for (const Value& set : generator["policySets"].items) add_set(set["name"].text, set);
  }

  void add_generated(const Value& policy, const Value& defaults, std::vector<std::string> awaited) {
    const std::string& name = policy["name"].text;
    const std::string& action = setting_of(policy, defaults, "remediationAction").text;
    add_awaited(defaults, awaited);
    add_awaited(policy, awaited);
    Stage& whole = add_stage(name, json_text_of(defaults) + json_text_of(policy));
    for (const Value& entry : policy["manifests"].items) {
      const std::string& path = entry["path"].text;
      const auto own = entry["name"] ? entry["name"].text : name + ' ' + path;
      Stage& stage = add_stage(own, action + json_text_of(entry) + files_.text_of(path));
      stage.awaited = awaited;
      add_awaited(entry, stage.awaited);
      stage.applies_to_nodes = files_.may_change_nodes(path) && is_enforced(action + entry["remediationAction"].text);
      whole.awaited.push_back(own);
      if (setting_of(policy, defaults, "orderManifests").is_true()) awaited.push_back(own);
    }
  }

  void add_stages_before(const Stage& stage, std::set<const Stage*>& before) const {
    for (const auto& name : stage.awaited) {
      const auto [first, end] = by_name_.equal_range(by_name_.contains(name) ? name : without_number(name));
      for (auto at = first; at != end; ++at) {
        if (before.insert(&at->second).second) add_stages_before(at->second, before);
      }
    }
  }

  const Repository& repository_;
  NamedFiles files_;
  std::multimap<std::string, Stage> by_name_;
  // What is being added, and all that its stages share.
  const Manifest* manifest_ = nullptr;
  std::string context_;
};

}  // namespace

bool has_waiting_policy(const Repository& repository) {
  return std::ranges::any_of(repository.found_files(), [&](const std::string& key) {
    const auto has = [&](const char* word) { return contains(repository.file(key).bytes, word); };
    return has("Policy") && (has("ependencies") || has("orderPolicies") || has("orderManifests"));
  });
}

std::vector<fragments::Unread> waits_in(const std::vector<Manifest>& manifests, const Repository& repository,
                                        const PlacesOf& places_of) {
  Stages stages(repository);
  for (const Manifest& each : manifests) stages.add(each, places_of(each));
  return stages.unread();
}

}  // namespace mcd::local
