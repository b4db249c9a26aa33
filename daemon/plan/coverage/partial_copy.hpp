#pragma once

#include "daemon/plan/coverage/coverage.hpp"

namespace mcd::plan {

// Validates a copy of some of a node's files, such as an unpacked sosreport. Whatever collecting and unpacking could
// have caused is a gap, and no finding. Owners, labels and the OS are not compared. Needs no privilege, and writes
// nothing.
Examination examine_partial_copy(const fsops::Root& root, const Target& target);

}  // namespace mcd::plan
