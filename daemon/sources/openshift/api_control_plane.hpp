#pragma once

#include <string>
#include <string_view>

#include "daemon/engine/control_plane.hpp"
#include "daemon/sources/openshift/events.hpp"
#include "daemon/sources/openshift/node_writer.hpp"

namespace mcd::openshift {

// OpenShift and HyperShift both talk to a node through its Node object. This is what their control planes share.
class ApiControlPlane : public engine::ControlPlane {
 public:
  std::optional<lifecycle::ClusterFacts> facts() const final;
  std::uint64_t changes() final;
  bool is_refusing_writes() const final { return writer_.is_failing(); }
  host::Events& events() final { return events_; }
  void flush(loop::Duration timeout) final;
  const std::string& node_name() const final { return api_.node_name(); }

 protected:
  ApiControlPlane(Api& api, std::string event_source, std::string_view event_namespace);

  // What the Node's annotations mean to this control plane.
  virtual std::optional<lifecycle::ClusterFacts> facts_from(const NodeView& node) const = 0;
  // Whether `flush` must wait for a write other than the Node's and the events'.
  virtual bool has_other_writes() const { return false; }

  Api& api_;
  Events events_;
  NodeWriter writer_;

 private:
  bool was_reachable_ = true;
};

}  // namespace mcd::openshift
