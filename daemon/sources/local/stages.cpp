#include "daemon/sources/local/stages.hpp"

#include <fmt/core.h>

#include "daemon/sources/local/plugins.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::policies_api;
using fragments::says_enforce;
using rendering::contains;
using rendering::Value;
using Kind = StageName::Kind;
using Names = std::vector<StageName>;

void add_awaited(const Value& value, Names& names) {
  for (const char* key : {"dependencies", "extraDependencies"}) {
    for (const Value& each : value[key].items) {
      const std::string& kind = each["kind"].text;
      // A generator takes a missing kind for a policy.
      const auto own = kind.empty() || kind == "Policy" ? Kind::policy
                       : kind == "PolicySet"            ? Kind::set
                                                        : Kind::policy_template;
      names.push_back({own, each["name"].text, own == Kind::policy_template ? "" : each["namespace"].text});
    }
  }
}

// Without the parts, which are stages of their own.
std::string terms_of(const Value& settings) { return fragments::settings_in(settings, "policy-templates manifests"); }

const Value& setting_of(const Value& policy, const Value& defaults, std::string_view key) {
  return (policy[key] ? policy : defaults)[key];
}

// Makes the stages of one manifest.
class StageReader {
 public:
  StageReader(const Repository& repository, const NamedFiles& files, const Manifest& manifest,
              const std::string& places)
      : repository_(repository),
        files_(files),
        manifest_(manifest),
        space_(manifest.object["metadata"]["namespace"].text),
        context_(manifest.overlay + places + fragments::skipping_of(manifest.object)),
        is_enforced_from_outside_(says_enforce(places)) {}

  std::vector<Stage> read() && {
    const Value& object = manifest_.object;
    const std::string& kind = object["kind"].text;
    const std::string& name = object["metadata"]["name"].text;
    if (kind == "PolicyGenerator") add_generator(object);
    if (kind == "PolicyGenTemplate") add_gen_template(name, object["spec"]);
    if (kind == "Policy") add_policy(name, object["spec"]);
    if (kind == "PolicySet") add_set(name, object["spec"]);
    if (kind == "ClusterGroupUpgrade") add_upgrade(name, object["spec"]);
    return std::move(stages_);
  }

 private:
  Stage make(Kind kind, const std::string& name, const std::string& terms) const {
    return {&manifest_, {kind, name, space_}, rendering::sha256_hex(context_ + terms)};
  }

  // A policy is compliant when all its parts are.
  void add_part(Stage part, Stage& whole, const std::string& actions) {
    part.is_enforced = is_enforced_from_outside_ || says_enforce(actions);
    whole.terms += part.terms;
    whole.files.insert(part.files.begin(), part.files.end());
    whole.awaited.insert(whole.awaited.end(), part.awaited.begin(), part.awaited.end());
    whole.is_for_nodes |= part.is_for_nodes;
    stages_.push_back(std::move(part));
  }

  void add_set(const std::string& name, const Value& set) {
    Stage& stage = stages_.emplace_back(make(Kind::set, name, ""));
    for (const Value& member : set["policies"].items) stage.awaited.push_back({Kind::policy, member.text, space_});
  }

  // Each of its policies waits for those before it. Whether one is for nodes is known only once all are read.
  void add_upgrade(const std::string& name, const Value& spec) {
    Stage whole = make(Kind::upgrade, name, json_text_of(spec));
    for (const Value& each : spec["blockingCRs"].items) whole.awaited.push_back({Kind::upgrade, each["name"].text});
    for (const Value& each : spec["managedPolicies"].items) {
      Stage& turn = stages_.emplace_back(make(Kind::turn, each.text, ""));
      turn.awaited = whole.awaited;
      turn.is_enforced = !spec["enable"].is_false();
      whole.awaited.push_back({Kind::policy, each.text});
    }
    stages_.push_back(std::move(whole));
  }

  void add_policy(const std::string& name, const Value& spec) {
    Stage whole = make(Kind::policy, name, terms_of(spec));
    for (const Value& entry : spec["policy-templates"].items) {
      const Value& inner = entry["objectDefinition"];
      Stage part = make(Kind::policy_template, inner["metadata"]["name"].text,
                        terms_of(spec) + json_text_of(entry["extraDependencies"]) + terms_of(inner["spec"]));
      add_awaited(spec, part.awaited);
      add_awaited(entry, part.awaited);
      part.is_for_nodes = fragments::holds_node_object(inner) && !spec["disabled"].is_true();
      add_part(std::move(part), whole, spec["remediationAction"].text + inner["spec"]["remediationAction"].text);
    }
    stages_.push_back(std::move(whole));
  }

  std::string placement_in(const Value& settings) const {
    return json_text_of(settings["placement"]) + files_.text_of_placement(manifest_.key, settings);
  }

  void add_generator(const Value& generator) {
    const Value& defaults = generator["policyDefaults"];
    const auto uses = uses_of(repository_, manifest_.key);
    space_ = contains(uses, "namespace") ? "" : defaults["namespace"].text;
    is_enforced_from_outside_ |= says_enforce(uses);
    context_ += uses + placement_in(defaults) + placement_in(generator["policySetDefaults"]);
    for (const Value& set : generator["policySets"].items) {
      context_ += placement_in(set);
      add_set(set["name"].text, set);
    }
    Names earlier;
    for (const Value& policy : generator["policies"].items) {
      add_generated(policy, defaults, earlier);
      const StageName own{Kind::policy, policy["name"].text, space_};
      if (defaults["orderPolicies"].is_true()) earlier = {own};
      for (const Value& set : setting_of(policy, defaults, "policySets").items)
        stages_.emplace_back(make(Kind::set, set.text, "")).awaited.push_back(own);
    }
  }

  // Its policies wait only in an upgrade.
  void add_gen_template(const std::string& name, Value spec) {
    const Value entries = spec.take("sourceFiles");
    for (const Value& entry : entries.items) {
      Stage& stage = stages_.emplace_back(
          make(Kind::policy, fmt::format("{}-{}", name, entry["policyName"].text), terms_of(spec) + terms_of(entry)));
      stage.files = files_.keys_of(manifest_.key, entry["fileName"].text);
      stage.is_for_nodes = files_.may_change_nodes(entry["fileName"].text);
    }
  }

  void add_generated(const Value& policy, const Value& defaults, Names awaited) {
    const std::string& name = policy["name"].text;
    const auto terms = terms_of(defaults) + terms_of(policy) + placement_in(policy);
    add_awaited(defaults, awaited);
    add_awaited(policy, awaited);
    Stage whole = make(Kind::policy, name, terms);
    for (const Value& entry : policy["manifests"].items) {
      const std::string& path = entry["path"].text;
      Stage part = make(Kind::policy_template, fmt::format("{} {}", name, path), terms + terms_of(entry));
      part.files = files_.keys_of(manifest_.key, path);
      part.awaited = awaited;
      add_awaited(entry, part.awaited);
      part.is_for_nodes = files_.may_change_nodes(path) && !setting_of(policy, defaults, "disabled").is_true();
      auto actions = setting_of(policy, defaults, "remediationAction").text + entry["remediationAction"].text;
      std::set<std::string> names;
      for (const Value& own : templates_among(part.files)) {
        names.insert(name_of(own));
        actions += own["spec"]["remediationAction"].text;
      }
      if (names.empty() || part.files.size() > 1) names.insert(entry["name"] ? entry["name"].text : name);
      for (const auto& other : names)
        stages_.emplace_back(make(Kind::policy_template, other, "")).awaited.push_back(part.name);
      if (setting_of(policy, defaults, "orderManifests").is_true()) awaited.push_back(part.name);
      add_part(std::move(part), whole, actions);
    }
    stages_.push_back(std::move(whole));
  }

  // A manifest that is a policy's template itself keeps its name and its action. Any other is named for the policy.
  std::vector<Value> templates_among(const std::set<std::string>& files) const {
    std::vector<Value> templates;
    for (const auto& key : files) {
      if (!contains(repository_.file(key).bytes, policies_api)) continue;
      for (Value& each : fragments::documents_or_none(repository_.file(key).bytes)) {
        if (each["apiVersion"].text.starts_with(policies_api)) templates.push_back(std::move(each));
      }
    }
    return templates;
  }

  const Repository& repository_;
  const NamedFiles& files_;
  const Manifest& manifest_;
  std::string space_;
  std::string context_;            // What all its stages share.
  bool is_enforced_from_outside_;  // A binding, an upgrade or a patch may enforce a policy that only informs.
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> stages_of(const Manifest& manifest, const std::string& places, const Repository& repository,
                             const NamedFiles& files) {
  return StageReader(repository, files, manifest, places).read();
}

}  // namespace mcd::local
