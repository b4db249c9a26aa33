#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/cluster/certificates.hpp"
#include "daemon/state/history.hpp"

namespace mcd::control {

// Certificates on a managed node. A failure is logged and retried, and is no reason to hold up a config.
class CertificateKeeper {
 public:
  CertificateKeeper(cluster::Api& api, const fsops::Root& root);

  // The registry directories that this config writes to stay. Until one is known, they all do.
  void respect(const state::Target& current);
  bool has_work() const { return certificates_.has_work(); }
  void sync();

 private:
  cluster::Certificates certificates_;
  std::optional<std::vector<std::string>> configured_paths_;
};

}  // namespace mcd::control
