#include "rendering/fragments/kinds.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/kustomization.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::has_word;
using rendering::Value;

constexpr std::string_view node_kinds =
    "MachineConfig MachineConfigPool MachineConfiguration KubeletConfig ContainerRuntimeConfig ImageContentSourcePolicy"
    " ImageDigestMirrorSet ImageTagMirrorSet ClusterImagePolicy PerformanceProfile Tuned MachineOSConfig"
    " InternalReleaseImage NUMAResourcesOperator SriovNetworkPoolConfig KataConfig CRIOCredentialProviderConfig";
// Other APIs have kinds of these names too.
constexpr std::string_view setting_kinds = "Image ImagePolicy Proxy Node FeatureGate APIServer Infrastructure";
constexpr std::string_view carrying_kinds =
    "Template Policy ConfigurationPolicy PolicySet Placement PlacementRule PlacementBinding Application ApplicationSet"
    " Kustomization HelmRelease ClusterVersion ClusterCurator ClusterGroupUpgrade NodePool Network";
constexpr std::string_view operators_other_kinds =
    "ControllerConfig MachineConfigNode MachineOSBuild OSImageStream PinnedImageSet";
constexpr std::string_view hypershift_api = "hypershift.openshift.io/";
constexpr std::string_view cloud_config = "cloud-provider-config";
constexpr std::string_view settings_api = "config.openshift.io";

template <typename Test>
bool has_text(const Value& value, Test test) {
  return has_any(value, [&](const Value& each) { return test(each.text); });
}

// The value of each such key, if it is a word, found with no parsing.
std::vector<std::string_view> words_after(std::string_view text, std::string_view key) {
  std::vector<std::string_view> words;
  for (auto at = text.find(key); at != text.npos; at = text.find(key, at + 1)) {
    const auto rest = text.substr(std::min(text.find_first_not_of("\"': \t\r\n", at + key.size()), text.size()));
    const std::string_view word(rest.begin(),
                                std::ranges::find_if_not(rest, [](unsigned char c) { return std::isalpha(c); }));
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

// An object, or an order to patch or delete one, as those of Hive, Ansible and the patch operator are.
bool changes_nodes_itself(const Value& value) {
  if (value["patchTemplate"]) return can_change_nodes(value["targetObjectRef"]);
  const auto has = [&](const char* key) { return static_cast<bool>(value[key]); };
  return has("kind") && std::ranges::any_of(std::array{"metadata", "spec", "patch", "state", "definition"}, has) &&
         can_change_nodes(value);
}

void fill_in(Value& value, const Value& parameters) {
  for (Value& item : value.items) fill_in(item, parameters);
  for (const Value& parameter : parameters.items) {
    const std::string mark = "${" + parameter["name"].text + "}";
    const std::string& given = parameter["value"].text;
    for (std::size_t at = 0; parameter["value"] && (at = value.text.find(mark, at)) != std::string::npos;
         at += given.size())
      value.text.replace(at, mark.size(), given);
  }
}

// `action` is that of the policy around it.
void take_objects(Value& wrapper, Unwrapped& found, std::string action = "");

void note_action(const Value& object, const std::string& action, Unwrapped& found) {
  found.actions[id_in_wrapper(object)] += action;
}

// In a policy, braces are always a template's.
void take_from_policy(Value& object, const std::string& action, Unwrapped& found) {
  if (!can_change_nodes(object)) return take_objects(object, found, action);
  // Nothing may rely on a disruption policy that is only checked for.
  if (object["kind"].text == "MachineConfiguration" && action != "enforce") return;
  // No running cluster can change it, so a policy that informs only checks it.
  if (Value* spec = object.find("spec"); spec != nullptr && action == "inform") spec->take("fips");
  const bool only_names_it = object["kind"].text == "MachineConfig" && object["spec"].items.empty();
  if (only_names_it) return;
  note_action(object, action, found);
  const bool is_template = has_text(object, [](const std::string& text) { return contains(text, "{{"); });
  (is_template ? found.unreadable : found.objects).push_back(std::move(object));
}

// A policy is enforced only once those that it depends on are met.
void note_dependencies(const Value& policy, Unwrapped& found) {
  if (std::ranges::none_of(found.actions, [](const auto& each) { return contains(each.second, "enforce"); })) return;
  std::string& terms = found.actions[id_in_wrapper(policy)] = "enforce" + json_text_of(policy["spec"]["dependencies"]);
  for (const Value& entry : policy["spec"]["policy-templates"].items)
    terms += entry["extraDependencies"] ? json_text_of(entry["extraDependencies"]) : "";
}

// A cluster sees the policy's name only if it prunes, so the templates stand for the policy.
void take_raw_templates(Value policy, const std::string& action, Unwrapped& found) {
  Value& spec = *policy.find("spec");
  for (const char* key : {"severity", "evaluationInterval", "customMessage"}) spec.take(key);
  if (Value* metadata = policy.find("metadata")) {
    metadata->take("labels");
    if (const Value& prunes = spec["pruneObjectBehavior"]; !prunes || prunes.text == "None") metadata->take("name");
  }
  found.actions[spec["object-templates-raw"].text] += action;
  found.unreadable.push_back(std::move(policy));
}

void take_from_template(Value& wrapper, Unwrapped& found) {
  const Value parameters = wrapper["parameters"];
  const auto lacks_a_value = [&](const std::string& text) {
    return contains(text, "${{") || std::ranges::any_of(parameters.items, [&](const Value& parameter) {
             return contains(text, "${" + parameter["name"].text + "}");
           });
  };
  for (Value& object : wrapper.items_of("objects")) {
    if (!holds_node_object(object)) continue;
    fill_in(object, parameters);
    if (has_text(object, lacks_a_value)) {
      object.set("parameters", parameters);
      found.unreadable.push_back(std::move(object));
    } else if (can_change_nodes(object)) {
      found.objects.push_back(std::move(object));
    } else {
      take_objects(object, found);
    }
  }
}

// As the extra manifests of an installation are kept.
void take_from_config_map(const Value& wrapper, Unwrapped& found) {
  for (const Value& entry : wrapper["data"].items) {
    if (!holds_node_object(entry)) continue;
    try {
      for (Value& object : rendering::parse_documents(entry.text)) {
        take_lines(object, {.type = Value::Type::text, .place = entry.place});
        can_change_nodes(object) ? found.objects.push_back(std::move(object)) : take_objects(object, found);
      }
    } catch (const rendering::ConfigError&) {
      found.unreadable.push_back(entry);
    }
  }
}

void take_objects(Value& wrapper, Unwrapped& found, std::string action) {
  if (!holds_node_object(wrapper)) return;
  const std::string kind = wrapper["kind"].text;
  if (kind == "Template") return take_from_template(wrapper, found);
  if (kind == "ConfigMap") return take_from_config_map(wrapper, found);
  Value* spec = wrapper.find("spec");
  const bool is_policy = wrapper["apiVersion"].text.starts_with("policy.open-cluster-management.io/") &&
                         (kind == "Policy" || kind == "ConfigurationPolicy");
  if (!is_policy || spec == nullptr) return found.unreadable.push_back(std::move(wrapper));
  if ((*spec)["disabled"].is_true()) return;
  // A policy's own setting overrides those of its templates.
  if (action.empty()) action = rendering::lowercase((*spec)["remediationAction"].text);
  if (has_text(*spec, [](const std::string& text) { return contains(text, ".PolicyMetadata"); }))
    found.unreadable.push_back(wrapper["metadata"]);
  if ((*spec)["object-templates-raw"]) return take_raw_templates(std::move(wrapper), action, found);
  for (Value& entry : spec->items_of(kind == "Policy" ? "policy-templates" : "object-templates")) {
    Value* object = entry.find("objectDefinition");
    if (object == nullptr || !holds_node_object(*object)) continue;
    if (rendering::lowercase(entry["complianceType"].text) == "mustnothave") {
      note_action(*object, action, found);
      found.unreadable.push_back(std::move(entry));
    } else {
      // It also removes what a cluster's object has and the policy's lacks.
      const bool removes = action == "enforce" && rendering::lowercase(entry["complianceType"].text) == "mustonlyhave";
      if (removes) note_action(*object, "only ", found);
      take_from_policy(*object, action, found);
    }
  }
  if (kind == "Policy") note_dependencies(wrapper, found);
}

}  // namespace

bool is_cluster_node(const Value& object) { return object["kind"].text == "Node" && object["apiVersion"].text == "v1"; }

bool is_unknown_kind(const Value& object) {
  const std::string& kind = object["kind"].text;
  return object["apiVersion"].text.starts_with(operators_api) && !kind.empty() && !has_word(node_kinds, kind) &&
         !has_word(operators_other_kinds, kind);
}

bool is_skipped(const Value& object) {
  const Value& notes = object["metadata"]["annotations"];
  return contains(notes["argocd.argoproj.io/hook"].text, "Skip") ||
         notes["argocd.argoproj.io/skip-reconcile"].text == "true" ||
         notes["kustomize.toolkit.fluxcd.io/reconcile"].text == "disabled" ||
         rendering::lowercase(notes["kustomize.toolkit.fluxcd.io/ssa"].text) == "ignore";
}

std::string terms_for_nodes(const Value& object) {
  const std::string& kind = object["kind"].text;
  Value spec = object["spec"];
  std::vector<Value> terms;
  if (kind == "ClusterVersion") {
    terms = {spec["desiredUpdate"]};
  } else if (kind == "ClusterCurator") {
    if (spec["desiredCuration"].text == "upgrade")
      terms = {spec["upgrade"]["desiredUpdate"], spec["upgrade"]["intermediateUpdate"]};
  } else if (kind == "Network") {
    terms = {spec["migration"], spec["defaultNetwork"]["ovnKubernetesConfig"]["ipsecConfig"]};
    // The kubelet's unit depends on whether the cluster has both kinds of address.
    if (spec["serviceNetwork"].items.size() > 1) terms.push_back(spec["serviceNetwork"]);
  } else if (kind == "SriovNetworkPoolConfig") {
    // Without these it only says how many nodes its operator may drain at once.
    terms = {spec["ovsHardwareOffloadConfig"], spec["rdmaMode"]};
    if (terms[0] || terms[1]) terms.push_back(spec["nodeSelector"]);
  } else {
    // To scale a hosted cluster's pool leaves the nodes that stay as they are.
    if (kind == "NodePool")
      std::erase_if(spec.items, [](auto& each) { return has_word("replicas autoScaling", each.key); });
    return json_text_of(spec);
  }
  std::string text;
  for (const Value& each : terms) text += each ? each.key + json_text_of(each) : "";
  return text;
}

std::vector<std::pair<std::string, std::string>> cluster_labels_of(const Value& object) {
  std::vector<std::pair<std::string, std::string>> all;
  const auto add = [&](const Value& cluster, const Value& labels) {
    for (const Value& label : labels.items) all.emplace_back(label.key, cluster.text + ' ' + label.text);
  };
  const std::string& kind = object["kind"].text;
  const Value& metadata = object["metadata"];
  if (kind == "ManagedCluster" || metadata["labels"][argo_secret_label].text == "cluster") {
    add(metadata["name"], metadata["labels"]);
    add(metadata["name"], metadata["annotations"]);
  }
  if (kind == "ClusterInstance") add(metadata["name"], object["spec"]["extraLabels"]["ManagedCluster"]);
  if (kind != "SiteConfig") return all;
  for (const Value& cluster : object["spec"]["clusters"].items) add(cluster["clusterName"], cluster["clusterLabels"]);
  return all;
}

bool can_change_nodes(const Value& object) {
  const std::string& kind = object["kind"].text;
  const Value& metadata = object["metadata"];
  if (metadata["namespace"].text == "openshift-config") {
    const auto is_pull_secret = [](const std::string& name) { return name == "pull-secret"; };
    // A SealedSecret, an ExternalSecret and their like name the Secret that they make.
    if (kind.ends_with("Secret"))
      return is_pull_secret(metadata["name"].text) || has_text(object["spec"], is_pull_secret);
    if (kind == "ConfigMap") return object["data"]["ca-bundle.crt"] || metadata["name"].text == cloud_config;
  }
  if (has_word("Network ClusterVersion ClusterCurator SriovNetworkPoolConfig", kind))
    return !terms_for_nodes(object).empty();
  if (kind == "NodePool") return object["apiVersion"].text.starts_with(hypershift_api);
  if (is_cluster_node(object)) return !metadata["labels"].items.empty();
  return has_word(node_kinds, kind) || is_unknown_kind(object) ||
         (object["apiVersion"].text.starts_with(settings_api) && has_word(setting_kinds, kind));
}

bool may_change_nodes(std::string_view text) {
  // In UTF-16 that is broken or has no byte order mark, no word can be seen.
  if (contains(text, std::string_view("\0", 1)) || contains(text, "machineconfiguration.openshift.io/v1")) return true;
  // A JSON patch names no kind.
  for (const auto field : {"desiredUpdate", "/metadata/labels/node-role", "ipsecConfig", "/spec/migration"}) {
    if (contains(text, field)) return true;
  }
  if (std::ranges::count(words_after(text, "variant"), "openshift") > 0) return true;
  if (contains(text, "openshift-config") && may_hold_cluster_setting(text)) return true;
  return std::ranges::any_of(words_after(text, "kind"), [&](std::string_view kind) {
    if (kind == "NodePool") return contains(text, hypershift_api);
    if (kind == "Network") return contains(text, "migration") || contains(text, "serviceNetwork");
    return (kind == "Node" && contains(text, "labels")) || has_word(node_kinds, kind) ||
           (has_word(setting_kinds, kind) && contains(text, settings_api));
  });
}

bool may_hold_cluster_setting(std::string_view text) {
  return contains(text, "ca-bundle.crt") || contains(text, "pull-secret") || contains(text, cloud_config);
}

bool holds_node_object(const Value& value) {
  // A schema or a rule may name a kind too, but on one line.
  const bool is_manifest =
      contains(value.text, "\n") && contains(value.text, "apiVersion") && may_change_nodes(value.text);
  return is_manifest || changes_nodes_itself(value) || std::ranges::any_of(value.items, holds_node_object);
}

bool may_bear_on_nodes(std::string_view kind) {
  return has_word(node_kinds, kind) || has_word(setting_kinds, kind) || has_word(carrying_kinds, kind);
}

bool has_open_name(const Value& object) {
  const auto is_open = [](const Value& value) { return contains(value.text, "$") || contains(value.text, "{{"); };
  return is_open(object["metadata"]["name"]) || std::ranges::any_of(object["metadata"]["labels"].items, is_open);
}

// Scripts and units have braces and dollars of their own.
bool has_open_value(const Value& object) {
  return has_text(object["spec"], [](const std::string& text) {
    return text.starts_with("{{") || contains(text, "{{hub") || (text.starts_with("data:") && contains(text, "{{ "));
  });
}

std::vector<Value> documents_or_none(std::string_view text) {
  try {
    return rendering::parse_documents(text);
  } catch (const rendering::ConfigError&) {
    return {};
  }
}

std::string id_in_wrapper(const Value& object) { return object["kind"].text + ' ' + object["metadata"]["name"].text; }

Unwrapped unwrap(Value wrapper) {
  Unwrapped found;
  take_objects(wrapper, found);
  return found;
}

}  // namespace mcd::fragments
