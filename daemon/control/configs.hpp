#pragma once

#include <string>

#include "daemon/cluster/api.hpp"
#include "daemon/state/history.hpp"

namespace mcd::control {

// A config and a layered image, as annotations name them.
struct TargetName {
  std::string config;
  std::string image;
  bool operator==(const TargetName&) const = default;
};

TargetName current_of(const cluster::NodeView& node);
TargetName desired_of(const cluster::NodeView& node);
TargetName name_of(const state::Target& target);

// From the API, or when that has no such config, from any copy on the node.
state::Target fetch_target(cluster::Api& api, const fsops::Root& root, const TargetName& name);

// The one that the currentConfig annotation names.
state::Target fetch_annotated_config(cluster::Api& api, const fsops::Root& root);

// False when a local command has changed the config since it was read.
bool is_still_current(const fsops::Root& root, const state::Target& current);

// Until a node has first validated or started an update, provisioning's annotations are still on its disk.
bool is_new_node(const fsops::Root& root);
void end_provisioning(const fsops::Root& root);

// What a node with no currentConfig annotation starts with: provisioning's file, or else what the disk holds.
cluster::AnnotationPatch initial_annotations(const fsops::Root& root, const cluster::NodeView& node);

}  // namespace mcd::control
