#pragma once

#include <string>
#include <vector>

namespace mcd::os::helper {

// Whether ostree has merged the old /etc into the new deployment yet. For a staged one it does that at shutdown.
enum class Merge { pending, done };

// ostree carries over only what differs from the old image's /usr/etc. A file that the image holds too, as a layered
// one holds its whole config, would become the new image's or vanish. So this copies those of the paths that the old
// image has, from one deployment's directory to the other.
//
// Before the merge it copies the image's version. The merge then ends with whatever /etc holds by that time, whether
// that is the same or not, so a later update that shares the reboot needs no second copy.
//
// libostree creates the new /etc when it stages, as it has since 2022.7 without documenting it. Newer ones lift the
// finalization lock whenever rpm-ostree stages again, so a kill just then can let a deployment boot without the copies.
void keep_defaults(const std::string& old_deployment, const std::string& new_deployment,
                   const std::vector<std::string>& paths, Merge merge);

}  // namespace mcd::os::helper
