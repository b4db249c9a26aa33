#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/node/chores.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::node {
namespace {

void say_of_host(const std::string& subject, std::string_view value) {
  log::info(fmt::format("host: {}: {}", subject, text::truncated(text::printable(value), 1000)));
}

// Not the kernel arguments, which can hold a password.
void log_deployments(os::System& system) {
  for (const auto& each : system.deployments()) {
    const char* role = each.booted ? "booted" : each.pending ? "pending" : each.rollback ? "rollback" : "other";
    auto line = fmt::format("{} ({}.{})", each.image, each.checksum, each.serial);
    if (!each.version.empty()) line += ", version " + each.version;
    if (!each.packages.empty()) line += ", layers " + text::joined(each.packages, " ");
    if (!each.removed_packages.empty()) line += ", removes " + text::joined(each.removed_packages, " ");
    say_of_host(fmt::format("{} deployment", role), line);
  }
}

void log_fields(const fsops::Root& root, const std::string& subject, const std::string& path,
                std::initializer_list<const char*> names) {
  log::warn_on_failure("log the host's " + subject, [&] {
    const auto bytes = root.read(path, std::size_t{1} << 16);
    if (!bytes) return;
    const auto record = nlohmann::json::parse(*bytes, nullptr, false);
    if (!record.is_object()) throw std::runtime_error(path + " is not a JSON object");
    std::vector<std::string> found;
    for (const char* name : names) {
      const auto value = record.find(name);
      if (value != record.end() && value->is_string()) found.push_back(name + (" " + value->get<std::string>()));
    }
    say_of_host(subject, text::joined(found, ", "));
  });
}

std::vector<std::string> lines_from(const fsops::Root& root, std::vector<std::string> argv) {
  return text::split(runtime::run_checked(root, {.argv = std::move(argv),
                                                 .environment = os::reach_systemd(),
                                                 .timeout = std::chrono::seconds(5),
                                                 .stoppable = true}),
                     '\n');
}

void log_last_boots(const fsops::Root& root) {
  auto boots = lines_from(root, {"journalctl", "--list-boots", "--quiet", "--utc", "--no-pager"});
  boots.erase(boots.begin(), boots.end() - std::min<std::ptrdiff_t>(5, std::ssize(boots)));
  for (const auto& boot : boots) say_of_host("boot", text::trimmed(boot));
}

void log_failed_units(const fsops::Root& root) {
  auto units = lines_from(root, {"systemctl", "list-units", "--state=failed", "--plain", "--no-legend", "--full"});
  for (auto& line : units) line = line.substr(0, line.find(' '));
  say_of_host("failed units", units.empty() ? "none" : text::joined(units, " "));
}

}  // namespace

void log_host_state(const host::Machine& machine) {
  const auto& root = machine.root();
  if (machine.os() != nullptr)
    log::warn_on_failure("log the host's deployments", [&] { log_deployments(*machine.os()); });
  // Older boot images say "build" and "imgid".
  log_fields(root, "boot image", "/sysroot/.coreos-aleph-version.json", {"version", "build", "imgid", "ostree-commit"});
  log_fields(root, "provisioning", "/etc/.ignition-result.json", {"provisioningDate"});
  if (!root.exists("/run/systemd/system")) return;
  log::warn_on_failure("log the host's boots", [&] { log_last_boots(root); });
  log::warn_on_failure("log the host's failed units", [&] { log_failed_units(root); });
}

}  // namespace mcd::node
