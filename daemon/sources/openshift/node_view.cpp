#include "daemon/sources/openshift/node_view.hpp"

#include <nlohmann/json.hpp>
#include <tuple>

#include "daemon/kube/json.hpp"

namespace mcd::openshift {

std::string NodeView::annotation(std::string_view name) const {
  const auto found = annotations.find(name);
  return found == annotations.end() ? "" : found->second;
}

bool NodeView::is_control_plane() const {
  return labels.contains("node-role.kubernetes.io/master") || labels.contains("node-role.kubernetes.io/control-plane");
}

std::string NodeView::pool() const {
  constexpr std::string_view rendered = "rendered-";  // Then the pool, a hyphen and a hash.
  for (const char* name : {"desiredConfig", "currentConfig"}) {
    const std::string config = annotation(name);
    const auto hash = config.rfind('-');
    if (config.starts_with(rendered) && hash > rendered.size()) {
      return config.substr(rendered.size(), hash - rendered.size());
    }
  }
  // As the controller ranks them: master, a custom pool, worker.
  if (is_control_plane()) return "master";
  constexpr std::string_view role_prefix = "node-role.kubernetes.io/";
  std::string pool;
  for (const auto& label : labels) {
    if (!label.first.starts_with(role_prefix)) continue;
    if (pool.empty() || pool == "worker") pool = label.first.substr(role_prefix.size());
  }
  return pool;
}

bool NodeView::same_content(const NodeView& other) const {
  return std::tie(uid, annotations, labels, unschedulable, boot_id) ==
         std::tie(other.uid, other.annotations, other.labels, other.unschedulable, other.boot_id);
}

NodeView parse_node(const nlohmann::json& node) {
  NodeView view{.uid = kube::text_at(node, {"metadata", "uid"}),
                .resource_version = kube::text_at(node, {"metadata", "resourceVersion"}),
                .labels = kube::texts_at(node, {"metadata", "labels"}),
                .unschedulable = kube::flag_at(node, {"spec", "unschedulable"}),
                .boot_id = kube::text_at(node, {"status", "nodeInfo", "bootID"})};
  std::erase(view.boot_id, '-');
  for (const auto* condition : kube::items_at(node, {"status", "conditions"})) {
    const std::string type = kube::text_at(*condition, {"type"});
    const bool holds = kube::text_at(*condition, {"status"}) == "True";
    if (type == "DiskPressure") view.has_disk_pressure = holds;
    if (type != "Ready") continue;
    view.is_ready = holds;
    view.ready_reason = kube::text_at(*condition, {"message"});
  }
  const auto desired = "f:" + std::string(annotation_prefix) + "desiredConfig";
  for (const auto* entry : kube::items_at(node, {"metadata", "managedFields"})) {
    if (kube::text_at(*entry, {"manager"}) != "machine-config-controller") continue;
    if (kube::value_at(*entry, {"fieldsV1", "f:metadata", "f:annotations", desired.c_str()}).is_object())
      view.is_controllers_choice = true;
  }
  for (const auto& [name, value] : kube::texts_at(node, {"metadata", "annotations"})) {
    if (name.starts_with(annotation_prefix)) view.annotations.emplace(name.substr(annotation_prefix.size()), value);
  }
  return view;
}

}  // namespace mcd::openshift
