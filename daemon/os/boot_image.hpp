#pragma once

#include <stdexcept>
#include <string>

#include <array>
#include <string_view>
#include "daemon/os/system.hpp"
#include "fsops/root.hpp"

// A cluster keeps the boot image that it was installed with, whose programs may be too old to read today's OS image.
// That image's own rpm-ostree can still deploy its base commit, whose programs then do the rest after a reboot.
// That commit can lack the kubelet, so only first boot takes this detour.
namespace mcd::os {

// podman has stored the image, rpm-ostree has failed to read it, and the age of the host's skopeo may be why.
class OldSkopeoFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Whether it takes that detour to reach the image, for all that can be told without trying.
bool is_too_old_for(const fsops::Root& root, System& system, const std::string& image);

// Stages the base commit. Throws once two boots have done so in vain, since a third would begin a loop of reboots.
void deploy_from_self(const fsops::Root& root, System& system, const std::string& image);
// First boot is complete.
void forget_deploys_from_self(const fsops::Root& root);

using ToolVersion = std::array<int, 3>;

// Of what `--version` prints.
bool tells_of_version_before(std::string_view output, const ToolVersion& version);
bool tells_of_no_container_feature(std::string_view output);

bool is_older_than(const fsops::Root& root, const std::string& program, const ToolVersion& version);
bool has_rpm_ostree_without_containers(const fsops::Root& root);

}  // namespace mcd::os
