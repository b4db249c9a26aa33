#pragma once

#include <stdexcept>
#include <string>

#include "daemon/cluster/api.hpp"
#include "daemon/state/history.hpp"

namespace mcd::cluster {

// A config and a layered image, as annotations name them.
struct TargetName {
  std::string config;
  std::string image;
  bool operator==(const TargetName&) const = default;
};

TargetName current_of(const NodeView& node);
TargetName desired_of(const NodeView& node);
TargetName name_of(const state::Target& target);

class MissingConfig : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// From the API, or when that has no such config, from any copy on the node. Throws MissingConfig.
state::Target fetch_target(Api& api, const fsops::Root& root, const TargetName& name);

// What a node with no currentConfig annotation starts with: provisioning's file, or else what the disk holds.
AnnotationPatch initial_annotations(const fsops::Root& root, const NodeView& node);

}  // namespace mcd::cluster
