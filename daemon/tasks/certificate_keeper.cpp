#include "daemon/tasks/certificate_keeper.hpp"

#include <algorithm>

#include "daemon/node/configs.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/update/current.hpp"

namespace mcd::tasks {

CertificateKeeper::CertificateKeeper(openshift::Api& api, const update::Machine& machine)
    : root_(machine.root()), certificates_(api, root_, [&machine] {
        if (!machine.boot_id().empty()) machine.services().run({rendering::Action::Type::restart, "kubelet.service"});
      }) {}

// Until the node's config is known, every path may be its own.
bool CertificateKeeper::config_writes_to(const std::string& path) const {
  std::vector<std::string> warnings;
  const auto current = node::is_new_node(root_) ? std::nullopt : update::load_current_or_copy(root_, warnings);
  return !current || std::any_of(current->config->files.begin(), current->config->files.end(),
                                 [&](const auto& file) { return file.path == path; });
}

void CertificateKeeper::run() {
  certificates_.restore_missing();
  if (!certificates_.has_work()) return;
  try {
    certificates_.sync([this](const std::string& path) { return config_writes_to(path); });
  } catch (const std::exception& error) {
    log::debug(error.what());
  }
}

}  // namespace mcd::tasks
