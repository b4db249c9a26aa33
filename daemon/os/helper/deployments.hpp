#pragma once

#include <ostree.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/os/records.hpp"

namespace mcd::os::helper {

// The deployments of a loaded sysroot. A writer holds libostree's lock for as long as this lasts.
class Deployments {
 public:
  Deployments(const std::string& path, bool booted, bool for_writing);

  OstreeRepo* repo() const { return ostree_sysroot_repo(sysroot_.get()); }
  std::vector<DeploymentRecord> list() const;
  NextBoot next_boot() const;
  // Stages when booted, and deploys when offline.
  void deploy(const DeployRequest& request);
  // As DeployRequest::kept, for a deployment that another program has staged.
  void keep_in_etc(const std::vector<std::string>& paths) const;
  void link_in_etc(const std::map<std::string, std::string>& links) const;
  void name_registry(const std::string& reference) const;
  // These keep what is pinned, and what belongs to another stateroot.
  void drop_pending();
  void drop_rollback();
  // `name` is CHECKSUM.SERIAL. Only that and the booted one stay.
  void make_default(const std::string& name);
  // Pins that deployment, and lifts the agent's pin from any other. An administrator's pins stay.
  void protect(const std::string& name);
  // As an administrator would, so only one lifts it.
  void pin(const std::string& name);

 private:
  // These are in boot order, and owned by the sysroot.
  std::vector<OstreeDeployment*> all() const;
  OstreeDeployment* current() const;
  bool is_named(OstreeDeployment* deployment, const std::string& name) const;
  bool is_expendable(OstreeDeployment* deployment) const;
  std::string directory_of(OstreeDeployment* deployment) const;
  void write(const std::vector<OstreeDeployment*>& deployments);

  std::unique_ptr<OstreeSysroot, decltype(&g_object_unref)> sysroot_;
  std::string path_;
  bool booted_;
};

}  // namespace mcd::os::helper
