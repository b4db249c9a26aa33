#pragma once

#include <string>
#include <vector>

namespace mcd::os {

// A deployment as libostree records it. The helper writes these and the agent reads them.
struct DeploymentRecord {
  std::string checksum;
  int serial = 0;
  std::string directory;  // Relative to the sysroot.
  std::string version;
  std::string options;  // The boot entry's kernel command line.
  bool booted = false;
  bool staged = false;
  bool pending = false;
  bool rollback = false;
  bool pinned = false;  // By someone other than the agent.

  // From the origin file.
  std::string refspec;
  std::string container_reference;
  std::string custom_url;
  std::vector<std::string> packages;
  std::vector<std::string> removed_packages;
  std::vector<std::string> local_packages;  // Layered or replaced from RPM files.

  // From the commit's metadata, where it lists them; only for the booted deployment.
  std::vector<std::string> listed_packages;

  bool has_packages() const { return !packages.empty() || !removed_packages.empty() || !local_packages.empty(); }
};

// The deployment that boots next.
struct NextBoot {
  bool is_booted = false;
  bool is_staged = false;
  // Its boot entry. One that is staged has only the first.
  std::string options;
  std::string kernel;
  std::string initramfs;
  bool loads_more = false;
  bool keeps_mounts = false;             // The host's libostree does so through a soft reboot.
  std::vector<std::string> differences;  // From the booted one, in what only a new kernel puts into effect.
};

// What a new deployment is made of.
struct DeployRequest {
  bool on_pending = false;  // Start from the pending deployment, and not the booted one.
  std::string refspec;      // Empty keeps the commit and its origin.
  std::vector<std::string> kernel_arguments;
  std::vector<std::string> kept;  // Physical paths that stay as they are, whatever the new image has there.
};

}  // namespace mcd::os
