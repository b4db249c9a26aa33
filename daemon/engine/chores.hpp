#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/plan/target.hpp"
#include "daemon/plan/windows.hpp"

namespace mcd::engine {

// What only the daemon does with its node, apart from the disk, the OS and the services.
class Chores {
 public:
  // What becomes of a config that neither the control plane nor the node has.
  enum class Missing {
    is_error,
    is_null,
    is_held,  // An error too. The cluster may never have rendered a new node's config, and it explains that.
  };

  virtual ~Chores() = default;
  // From the control plane's bytes, or when that has no such config, from any copy on the node.
  virtual plan::Config config(const std::string& name, const std::optional<std::string>& bytes, Missing missing) = 0;
  // Whether upstream's daemon, and not this agent, recorded the current config, and did so since the node booted.
  virtual bool is_upstreams_of_this_boot(const plan::Target& current) = 0;
  // The first annotations: what provisioning left for the control plane, or else what the disk holds.
  virtual std::map<std::string, std::string> seed() = 0;
  // Those of the settings on the disk, or none if those are wrong.
  virtual std::vector<plan::Window> windows() = 0;
  // These two do what upstream's daemon does, and only log a failure. The first clears what provisioning left, and the
  // second drops the deployment before the one that has validated.
  virtual void prepare_host(bool runs_etcd) = 0;
  virtual void accept_boot(const std::string& node_name) = 0;
};

}  // namespace mcd::engine
