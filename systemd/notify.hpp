#pragma once

#include <string_view>

// What a Type=notify service tells its manager. Outside such a service these do nothing.
namespace mcd::systemd {

// With WatchdogSec=, the thread's default sd-event loop feeds the watchdog from now on, whenever it runs.
void notify_ready();
// One line for `systemctl status`.
void notify_status(std::string_view status);
void notify_stopping();

}  // namespace mcd::systemd
