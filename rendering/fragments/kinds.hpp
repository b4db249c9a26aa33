#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

// Which Kubernetes objects can change a node's config.
namespace mcd::fragments {

inline constexpr std::string_view operators_api = "machineconfiguration.openshift.io/";
inline constexpr std::string_view node_role_label = "node-role.kubernetes.io/";
inline constexpr std::string_view argo_secret_label = "argocd.argoproj.io/secret-type";
// Those that decide which clusters get an ACM policy.
inline constexpr std::string_view placing_kinds =
    "Placement PlacementRule PlacementBinding PolicySet ClusterGroupUpgrade ManagedCluster ManagedClusterSet"
    " ManagedClusterSetBinding ClusterInstance SiteConfig";

// Whether it, or any value beneath it, passes the test.
template <typename Test>
bool has_any(const rendering::Value& value, const Test& test) {
  return test(value) || std::ranges::any_of(value.items, [&](const auto& item) { return has_any(item, test); });
}

template <typename Test>
bool has_text(const rendering::Value& value, const Test& test) {
  return has_any(value, [&](const rendering::Value& each) { return test(each.text); });
}

// As a reference does. A CRD's schema has the same keys, with no name.
inline bool names_an_object(const rendering::Value& value) { return !value["name"].text.empty(); }
// Kubernetes's Node, and not OpenShift's setting of that name.
bool is_cluster_node(const rendering::Value& object);
// It is in the machine-config operator's API, which has no such kind: by a mistake, or until a later release.
bool is_unknown_kind(const rendering::Value& object);
// The marks that tell Argo CD, Flux or ACM not to apply it, or not again.
std::string skipping_of(const rendering::Value& object);
// How else they are told to treat it, if that may change what a cluster has. It is empty for most.
std::string handling_of(const rendering::Value& object);
// How often and how long Flux tries decides nothing.
void drop_timing(rendering::Value& spec);
// Whether the file tells Flux or ACM what to leave out, of its folder and all beneath it.
bool is_ignore_list(std::string_view name);
// What of an object that is not modelled may change nodes.
std::string terms_for_nodes(const rendering::Value& object);

// YAML may have taken it for a flag or a number.
std::string text_of_label(const rendering::Value& value);
struct ClusterLabel {
  std::string cluster;
  std::string key;
  std::string value;
};
// Those that an object gives the clusters of a hub or of Argo CD.
std::vector<ClusterLabel> cluster_labels_of(const rendering::Value& object);

// A MachineConfig, a pool, the disruption policy, or an object of which a controller makes MachineConfigs.
bool can_change_nodes(const rendering::Value& object);
// Whether a file may hold such an object, in any wrapping. It needs no parsing, so it also serves for a template.
bool may_change_nodes(std::string_view text);
// Whether a file has Kubernetes objects at its top, as a file of values has not.
bool has_objects(std::string_view text);
// Whether a file may hold an object of one of these kinds. It needs no parsing either.
bool may_hold_kind(std::string_view text, std::string_view kinds);
// Whether a file may hold one of the objects that change nodes only in the namespace openshift-config.
bool may_hold_cluster_setting(std::string_view text);
// Whether it is one or has one beneath it, also as a manifest's text.
bool holds_node_object(const rendering::Value& value);
// Whether objects of the kind may be such, or wrap them, or decide which clusters get them.
bool may_bear_on_nodes(std::string_view kind);
// Whether the object waits for a program to fill in its name or a label, and a value of its spec.
bool has_open_name(const rendering::Value& object);
bool has_open_value(const rendering::Value& object);

// As parse_documents. Kubernetes takes the last of duplicate keys, so that is an error only in what changes nodes.
std::vector<rendering::Value> parse_manifests(std::string_view text);
// For a look ahead. Whoever reads the text in earnest says what is wrong with it.
std::vector<rendering::Value> documents_or_none(std::string_view text);
// One that has only comments is not.
bool is_unreadable(std::string_view text);

}  // namespace mcd::fragments
