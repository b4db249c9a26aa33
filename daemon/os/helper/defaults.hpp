#pragma once

#include <string>
#include <vector>

namespace mcd::os::helper {

// ostree carries over only what differs from the old image's /usr/etc. A file that the image holds too, as a layered
// one holds its whole config, would become the new image's or vanish. So this copies those of the paths that the old
// image has, from one deployment's directory to the other. The merge at shutdown still goes on top.
void keep_defaults(const std::string& old_deployment, const std::string& new_deployment,
                   const std::vector<std::string>& paths);

}  // namespace mcd::os::helper
