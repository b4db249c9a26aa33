#include "daemon/os/programs.hpp"

#include "daemon/host/log.hpp"
#include "daemon/host/loop.hpp"
#include "daemon/host/text.hpp"

namespace mcd::os {

host::Command logged(std::vector<std::string> argv) {
  log::info("running " + text::joined(argv, " "));
  auto on_line = [prefix = argv.front() + ": "](std::string_view line) {
    if (!text::trimmed(line).empty()) log::info(prefix + std::string(line));
  };
  // Without the last two, systemd's tools do nothing in a chroot and fail from another PID namespace.
  return {.argv = std::move(argv),
          .environment = {"RPMOSTREE_CLIENT_ID=mcd-agent", "SYSTEMD_IGNORE_CHROOT=1", "SYSTEMCTL_FORCE_BUS=1"},
          .on_line = std::move(on_line)};
}

void with_retries(const std::string& what, const std::function<void()>& attempt) {
  constexpr int attempts = 3;
  for (int number = 1;; ++number) {
    try {
      return attempt();
    } catch (const loop::Stopped&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (number == attempts) {
        throw std::runtime_error("cannot " + what + " after " + std::to_string(attempts) +
                                 " attempts: " + error.what());
      }
      log::warn("attempt " + std::to_string(number) + " to " + what + " failed: " + error.what());
    }
    loop::sleep(std::chrono::seconds(number * number));
  }
}

void fetch_ref(const Sysroot& sysroot, const std::string& refspec, bool refresh) {
  if (refspec.find(':') == std::string::npos) return sysroot.fetch(refspec, refresh);
  if (refresh) log::info("pulling " + refspec);
  with_retries("fetch ostree://" + refspec, [&] { sysroot.fetch(refspec, refresh); });
}

}  // namespace mcd::os
