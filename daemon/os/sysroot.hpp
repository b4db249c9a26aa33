#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/os/records.hpp"

namespace mcd::os {

// The path of the helper executable. Throws when there is none.
std::string find_helper();

// A sysroot, through the helper executable. Each call is one process, and throws std::runtime_error.
class Sysroot {
 public:
  // `path` is the root of a booted system, or an offline sysroot.
  Sysroot(const std::string& path, bool booted);

  const std::string& path() const { return path_; }
  bool is_booted() const { return booted_; }

  // In boot order; exactly one is `booted`. Writes nothing.
  std::vector<DeploymentRecord> list() const;
  DeploymentRecord booted() const;
  NextBoot next_boot() const;

  // Makes the commit of [REMOTE:]REF present and holds it. With `refresh` it asks the remote in any case.
  void fetch(const std::string& refspec, bool refresh) const;
  // What is held survives the pruning that follows every change to the deployments.
  void hold_container_images() const;
  void release_holds() const;

  void deploy(const DeployRequest& request) const;
  // As DeployRequest::kept, for a deployment that another program has staged.
  void keep_in_etc(const std::vector<std::string>& paths) const;
  // In the deployment that boots next: the target by path. An empty one removes the link.
  void link_in_etc(const std::map<std::string, std::string>& links) const;
  // Sets where the pending deployment's container image comes from.
  void name_registry(const std::string& reference) const;
  void drop_pending() const;
  void drop_rollback() const;
  void make_default(const std::string& deployment) const;
  void protect(const std::string& deployment) const;
  void pin(const std::string& deployment) const;
  void enable_per_object_fsync() const;

 private:
  std::string path_;
  bool booted_;
};

}  // namespace mcd::os
