#pragma once

#include <ostree.h>

#include "daemon/os/records.hpp"

namespace mcd::os::helper {

NextBoot compare_with_booted(OstreeRepo* repo, OstreeDeployment* next, OstreeDeployment* booted);

}  // namespace mcd::os::helper
