#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/host/process.hpp"
#include "daemon/os/sysroot.hpp"

namespace mcd::os {

// Logs the argv, and gives a command whose output goes to the log as it comes.
host::Command logged(std::vector<std::string> argv);

// Makes three attempts at something that needs the network, then throws "cannot <what> after 3 attempts: <cause>".
void with_retries(const std::string& what, const std::function<void()>& attempt);

// Sysroot::fetch, with retries when there is a remote.
void fetch_ref(const Sysroot& sysroot, const std::string& refspec, bool refresh);

}  // namespace mcd::os
