#pragma once

#include <optional>
#include <string>

#include "daemon/os/records.hpp"
#include "fsops/root.hpp"

// How a booted ostree system gets into its next deployment without the firmware. Failures throw std::runtime_error.
namespace mcd::os {

NextBoot read_next_boot(const fsops::Root& root);

// Each completes "no soft reboot, as ..." or "no kexec, as ...".
std::optional<std::string> obstacle_to_soft_reboot(const NextBoot& next);
std::optional<std::string> obstacle_to_kexec(const NextBoot& next);
// What the boot loader would pass. `running` is this kernel's command line.
std::string command_line_for(const NextBoot& next, const std::string& running);

// Whether anyone has mounted the root that systemd switches to in a soft reboot.
bool has_next_root(const fsops::Root& root);
void mount_next_root(const fsops::Root& root);

// ostree finalizes a deployment during the shutdown, so these two come after that. The first throws unless a soft
// reboot would arrive where a full one would.
void check_next_root(const fsops::Root& root);
void load_next_kernel(const fsops::Root& root);

}  // namespace mcd::os
