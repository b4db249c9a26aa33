#include "systemd/notify.hpp"

#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

#include <string>
#include <system_error>

namespace mcd::systemd {

void notify_ready() {
  // The reference is kept, since the watchdog lasts only as long as the loop.
  static sd_event* event = nullptr;
  int result = event == nullptr ? sd_event_default(&event) : 0;
  if (result >= 0) result = sd_event_set_watchdog(event, 1);
  if (result < 0) throw std::system_error(-result, std::generic_category(), "cannot start the watchdog");
  sd_notify(0, "READY=1");
}

void notify_status(std::string_view status) {
  // systemd drops a message that is longer than a page, and would read a second line as another assignment.
  constexpr std::size_t longest_status = 1024;
  std::string message = "STATUS=";
  for (const char c : status.substr(0, longest_status)) message += c >= ' ' && c <= '~' ? c : ' ';
  sd_notify(0, message.c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1"); }

}  // namespace mcd::systemd
