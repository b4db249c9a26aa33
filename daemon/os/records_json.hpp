#pragma once

// The wire format between the agent and its helper. Each includes this in one file only.

#include <nlohmann/json.hpp>

#include "daemon/os/records.hpp"

namespace mcd::os {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeploymentRecord, checksum, serial, directory, version, options, booted, staged,
                                   pending, rollback, pinned, refspec, container_reference, custom_url, packages,
                                   removed_packages, local_packages, listed_packages)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NextBoot, is_booted, is_staged, options, kernel, initramfs, loads_more, keeps_mounts,
                                   differences)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeployRequest, on_pending, refspec, kernel_arguments, kept)

}  // namespace mcd::os
