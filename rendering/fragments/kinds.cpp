#include "rendering/fragments/kinds.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/tree_builder.hpp"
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

void add_lines(const Value& value, std::set<std::uint32_t>& lines) {
  lines.insert(value.place.line);
  for (const Value& item : value.items) add_lines(item, lines);
}

// Flux takes a label for an annotation, in any case.
std::string mark_of(const Value& object, std::string_view key) {
  const Value& metadata = object["metadata"];
  return rendering::lowercase(metadata["annotations"][key].text + metadata["labels"][key].text);
}

}  // namespace

bool is_cluster_node(const Value& object) { return object["kind"].text == "Node" && object["apiVersion"].text == "v1"; }

bool is_unknown_kind(const Value& object) {
  const std::string& kind = object["kind"].text;
  return object["apiVersion"].text.starts_with(operators_api) && !kind.empty() && !has_word(node_kinds, kind) &&
         !has_word(operators_other_kinds, kind);
}

std::string skipping_of(const Value& object) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> marks{{
      {"argocd.argoproj.io/hook", "skip"},
      {"argocd.argoproj.io/skip-reconcile", "true"},
      {"subscription-pause", "true"},
      {"kustomize.toolkit.fluxcd.io/reconcile", "disabled"},
      {"kustomize.toolkit.fluxcd.io/ssa", "ignore"},
      {"kustomize.toolkit.fluxcd.io/ssa", "ifnotpresent"},
  }};
  std::string skipping;
  for (const auto& [key, value] : marks) {
    if (contains(mark_of(object, key), value)) skipping.append(key).append(value);
  }
  return skipping;
}

std::string handling_of(const Value& object) {
  // A hook is deleted and made again, at each sync or when its policy says.
  auto handling = mark_of(object, "argocd.argoproj.io/hook") + mark_of(object, "helm.sh/hook");
  if (contains(handling, "skip")) handling.clear();
  if (!handling.empty())
    handling +=
        mark_of(object, "argocd.argoproj.io/hook-delete-policy") + mark_of(object, "helm.sh/hook-delete-policy");
  if (contains(mark_of(object, "argocd.argoproj.io/sync-options"), "force=true")) handling += "force";
  if (contains(mark_of(object, "kustomize.toolkit.fluxcd.io/substitute"), "disabled") &&
      contains(json_text_of(object), "${"))
    handling += "as written";
  return handling;
}

void drop_timing(Value& spec) {
  for (const char* key : {"interval", "retryInterval", "timeout"}) spec.take(key);
}

bool is_ignore_list(std::string_view name) {
  return name.ends_with(".sourceignore") || name.ends_with(".kubernetesignore");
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

std::vector<ClusterLabel> cluster_labels_of(const Value& object) {
  std::vector<ClusterLabel> all;
  const auto add = [&](const Value& cluster, const Value& labels) {
    for (const Value& label : labels.items) all.push_back({cluster.text, label.key, text_of_label(label)});
  };
  const std::string& kind = object["kind"].text;
  const Value& metadata = object["metadata"];
  if (kind == "ManagedCluster" || metadata["labels"][argo_secret_label].text == "cluster") {
    add(metadata["name"], metadata["labels"]);
    add(metadata["name"], metadata["annotations"]);
  }
  if (kind == "ClusterInstance") add(metadata["name"], object["spec"]["extraLabels"]["ManagedCluster"]);
  if (kind != "SiteConfig") return all;
  for (const Value& cluster : object["spec"]["clusters"].items) {
    if (!has_text(cluster["crSuppression"], [](const std::string& text) { return text == "ManagedCluster"; }))
      add(cluster["clusterName"], cluster["clusterLabels"]);
  }
  return all;
}

std::string text_of_label(const Value& value) {
  return value.type == Value::Type::flag || value.type == Value::Type::number ? json_text_of(value) : value.text;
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

bool has_objects(std::string_view text) { return text.starts_with("apiVersion") || contains(text, "\napiVersion"); }

bool may_hold_kind(std::string_view text, std::string_view kinds) {
  return std::ranges::any_of(words_after(text, "kind"), [&](std::string_view kind) { return has_word(kinds, kind); });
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

std::vector<Value> parse_manifests(std::string_view text) {
  rendering::Replaced replaced;
  auto documents = rendering::parse_documents(text, &replaced);
  if (replaced.empty()) return documents;
  std::set<std::uint32_t> lines_for_nodes;
  for (const Value& each : documents) {
    const bool is_config = each["variant"] || each["ignition"] || each["spec"]["config"]["ignition"];
    if (is_config || holds_node_object(each)) add_lines(each, lines_for_nodes);
  }
  for (const Value& member : replaced) {
    // Two kinds are two objects that lack their separator.
    const bool is_lost = holds_node_object(member) || (member.key == "kind" && may_bear_on_nodes(member.text));
    if (is_lost || lines_for_nodes.contains(member.place.line)) throw rendering::duplicate_key(member);
  }
  return documents;
}

bool is_unreadable(std::string_view text) {
  try {
    parse_manifests(text);
    return false;
  } catch (const rendering::ConfigError&) {
    return true;
  }
}

std::vector<Value> documents_or_none(std::string_view text) {
  try {
    return parse_manifests(text);
  } catch (const rendering::ConfigError&) {
    return {};
  }
}

}  // namespace mcd::fragments
