#include "daemon/os/boot.hpp"

#include <sys/utsname.h>

#include <utility>

#include "daemon/os/containers.hpp"
#include "daemon/os/host_unit.hpp"
#include "daemon/os/image.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "systemd/manager.hpp"

namespace mcd::os {
namespace {

constexpr std::size_t longest_error = 2000;
constexpr const char* finalization_lock = "/run/ostree/staged-deployment-locked";

// No lines when the journal cannot be read, or does not reach back to that boot.
std::vector<std::string> journal_of(const fsops::Root& root, const std::string& unit, const std::string& boot) {
  if (!runtime::find_program(root, "journalctl")) return {};
  std::string output;
  log::warn_on_failure("read the journal of " + unit, [&] {
    const runtime::Command command{
        .argv = {"journalctl", "--boot=" + boot, "--unit=" + unit, "--output=cat", "--quiet", "--no-pager"},
        .timeout = std::chrono::minutes(2)};
    output = runtime::run(root, command).output;
  });
  return text::split(output, '\n');
}

std::optional<std::string> last_after(const std::vector<std::string>& lines, std::string_view marker) {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (const auto at = line->find(marker); at != std::string::npos) return line->substr(at + marker.size());
  }
  return std::nullopt;
}

std::optional<std::string> find_finalization_error(const fsops::Root& root) {
  // libostree leaves the error in a file, which ostree-boot-complete.service moves to the next boot's journal.
  if (auto stamp = root.read("/boot/ostree/finalize-failure.stamp")) return stamp;
  if (auto moved = last_after(journal_of(root, "ostree-boot-complete.service", "0"), "failed on previous boot: ")) {
    return moved;
  }
  // There is no file when /boot was full, or the service timed out or was killed.
  const auto lines = journal_of(root, "ostree-finalize-staged.service", "-1");
  const auto result = last_after(lines, "Failed with result ");
  if (result)
    return last_after(lines, "error: ").value_or("ostree-finalize-staged.service failed with result " + *result);
  // That service fails when it finds the file, so its state tells where the journal does not.
  bool has_failed = false;
  log::warn_on_failure("tell whether finalization failed", [&] {
    has_failed =
        systemd::Manager::is_running(root) && systemd::Manager(root).has_failed("ostree-boot-complete.service");
  });
  if (!has_failed) return std::nullopt;
  return "ostree-boot-complete.service reports that finalization failed, and the journal does not give its error";
}

bool may_use_secure_boot(const fsops::Root& root) {
  if (!runtime::find_program(root, "mokutil")) return root.exists("/sys/firmware/efi");
  const auto outcome = runtime::run(root, {.argv = {"mokutil", "--sb-state"}});
  if (outcome.status != 0) return root.exists("/sys/firmware/efi");
  return outcome.output.find("SecureBoot enabled") != std::string::npos;
}

}  // namespace

BootLoader boot_loader_of(const Release& release) {
  if (utsname host{}; uname(&host) == 0 && std::string_view(host.machine) == "s390x") return BootLoader::zipl;
  // CentOS Stream has no minor version.
  const bool is_old = release.is_enterprise_coreos() && release.base_minor > 0 &&
                      std::pair(release.base_major, release.base_minor) < std::pair(9, 6);
  return is_old ? BootLoader::old_grub : BootLoader::grub;
}

std::optional<bool> fips_enabled(const fsops::Root& root) {
  const auto flag = root.read("/proc/sys/crypto/fips_enabled");
  if (!flag) return std::nullopt;
  return text::trimmed(*flag) != "0";
}

std::optional<std::string> read_finalization_error(const fsops::Root& root) {
  const auto error = find_finalization_error(root);
  if (!error) return std::nullopt;
  return text::truncated(text::printable(program_scrubber(root).scrubbed(text::trimmed(*error))), longest_error);
}

void lock_finalization(const fsops::Root& root) {
  fsops::write_file(root, finalization_lock, "", fsops::owned_by_us(0640));
}

void unlock_finalization(const fsops::Root& root) { fsops::remove_tree(root, finalization_lock); }

void update_boot_loader(const fsops::Root& root, const std::string& image) {
  log::warn_on_failure("update the boot loader", [&] {
    const auto release = read_release(root);
    if (!release.is_coreos() || !may_use_secure_boot(root)) return;
    if (std::pair(release.base_major, release.base_minor) >= std::pair(9, 6)) {
      try {
        return systemd::Manager(root).start("bootloader-update.service");
      } catch (const std::runtime_error& error) {
        log::warn(std::string(error.what()) + "; trying the new image's bootupctl");
      }
    }
    store_image(root, image, During::staging);
    // bootupctl hands over to systemd unless it seems to run as a unit already.
    HostUnit(root, "mcd-agent-bootupd")
        .run({"podman", "run", "--rm", "--privileged", "--pid=host", "--net=host", "--pull=never",
              "--env=INVOCATION_ID=mcd-agent", "--volume=/boot:/boot:rslave", "--volume=/dev:/dev", "--",
              with_registry(image), "bootupctl", "update"});
  });
}

}  // namespace mcd::os
