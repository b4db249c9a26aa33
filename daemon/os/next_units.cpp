#include "daemon/os/next_units.hpp"

#include "daemon/runtime/log.hpp"
#include "systemd/install.hpp"

namespace mcd::os {

std::map<std::string, std::string> links_for_next_boot(const fsops::Root& live, const fsops::Root& next,
                                                       const std::map<std::string, bool>& enabled) {
  using Verb = systemd::InstallRequest::Verb;
  std::vector<systemd::InstallRequest> requests;
  requests.reserve(enabled.size());
  for (const auto& [unit, is_enabled] : enabled) requests.push_back({unit, is_enabled ? Verb::enable : Verb::disable});
  systemd::Overlay overlay;
  // Finalization merges these into the next deployment.
  systemd::add_files_beneath(live, systemd::config_directory, overlay);

  std::map<std::string, std::string> links;
  for (const auto& [path, link] : systemd::plan_install(next, overlay, requests).links) {
    const auto target = link.target.value_or("");
    if (next.inspect(path).target == target) continue;
    log::info((target.empty() ? "removing " : "adding ") + path + " in the new deployment");
    links[path] = target;
  }
  return links;
}

}  // namespace mcd::os
