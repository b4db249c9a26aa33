#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "rendering/selector.hpp"

namespace mcd::openshift {

inline constexpr auto nodes_path = "/api/v1/nodes";
inline constexpr std::string_view annotation_prefix = "machineconfiguration.openshift.io/";
// While an update waits to begin: "pause", or the time of the next window.
inline constexpr const char* waits_annotation = "mcd-agent-waits";

using rendering::Labels;

// What the agent needs of its Node.
struct NodeView {
  std::string uid;
  std::string resource_version;
  std::map<std::string, std::string, std::less<>> annotations;  // Those under the prefix, named without it.
  Labels labels;
  bool unschedulable = false;
  bool is_controllers_choice = false;  // The node controller was the last to write desiredConfig.
  std::string boot_id;  // Of the last boot in which the kubelet reported, as 32 hex digits; empty when it never has.
  bool is_ready = false;
  std::string ready_reason;
  bool has_disk_pressure = false;

  // Empty when absent.
  std::string annotation(std::string_view name) const;
  // The pool that rendered the node's config, else the one that its role labels name.
  std::string pool() const;
  bool is_control_plane() const;
  // Ignores what a heartbeat of the kubelet changes. That includes readiness, which a trial polls by itself.
  bool same_content(const NodeView& other) const;
};

NodeView parse_node(const nlohmann::json& node);

}  // namespace mcd::openshift
