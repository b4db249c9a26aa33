#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/node_view.hpp"

// What the Node's annotations mean, and how each of the daemon's messages changes them. All of it is pure.
namespace mcd::openshift {

// "<the agent's version> <the newest release that it knows>", which goes with each state that the agent reports.
inline constexpr const char* version_annotation = "mcd-agent-version";

// By name without the prefix. No value deletes the annotation.
using AnnotationPatch = std::map<std::string, std::optional<std::string>>;

struct NodePatch {
  AnnotationPatch annotations;  // Only those that differ; empty when the Node already shows the message.
  bool is_conditional = false;  // It is right only for the version of the Node that it was made from.
};

plan::TargetName current_of(const NodeView& node);
plan::TargetName desired_of(const NodeView& node);
lifecycle::ClusterFacts facts_of(const NodeView& node);

NodePatch patch_for(const engine::Message& message, const NodeView& node);

// The node was cordoned before the daemon asked for anything, and stays so.
bool administrator_cordoned(const NodeView& node);

}  // namespace mcd::openshift
