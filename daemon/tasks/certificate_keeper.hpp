#pragma once

#include "daemon/node/daemon.hpp"
#include "daemon/tasks/certificates.hpp"

namespace mcd::tasks {

// Certificates on a managed node. A failure is logged and retried, and is no reason to hold up a config.
class CertificateKeeper final : public node::BackgroundTask {
 public:
  CertificateKeeper(openshift::Api& api, const update::Machine& machine);

  void run() override;

 private:
  bool config_writes_to(const std::string& path) const;

  const fsops::Root& root_;
  Certificates certificates_;
};

}  // namespace mcd::tasks
