#pragma once

#include <string>
#include <vector>

#include "daemon/doctor/archive.hpp"
#include "daemon/secrets/scrubber.hpp"
#include "fsops/root.hpp"

namespace mcd::doctor {

// The ends of the journals that bear on an update, and of the daemon's pod logs, scrubbed. One that cannot be had
// holds the reason instead.
std::vector<Member> collect_logs(const fsops::Root& root, const secrets::Scrubber& scrubber);
// The same members, each with only that reason.
std::vector<Member> absent_logs(const std::string& reason);

}  // namespace mcd::doctor
