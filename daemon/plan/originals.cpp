#include "daemon/plan/originals.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/desired.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"

namespace mcd::plan {
namespace {

std::string existing(const fsops::Root& root, const std::string& path) {
  auto physical = root.resolve(path);
  return root.inspect_physical(physical) ? physical : "";
}

bool has_rpm_database(const fsops::Root& root) {
  const auto holds_one = [&](const char* directory) { return !root.list(directory).empty(); };
  return runtime::find_program(root, "rpm") &&
         (holds_one("/usr/share/rpm") || holds_one("/usr/lib/sysimage/rpm") || holds_one("/var/lib/rpm"));
}

bool a_package_owns(const fsops::Root& root, const std::string& path) {
  const auto outcome = runtime::run(
      root, {.argv = {"rpm", "-qf", "--", path}, .environment = {"LC_ALL=C"}, .timeout = std::chrono::minutes(1)});
  if (outcome.status == 0) return true;
  // rpm also says "not owned" when it cannot open its database, and a guess here would delete a file.
  const auto errors = text::split(outcome.errors, '\n');
  const bool only_about_the_file = errors.empty() || (errors.size() == 1 && errors[0].starts_with("error: file "));
  if (outcome.status == 1 && (only_about_the_file || outcome.errors.find("error:") == std::string::npos)) return false;
  throw std::runtime_error(fmt::format("cannot tell whether the OS ships {}: rpm -qf failed: {}", path,
                                       text::truncated(text::trimmed(outcome.errors), 300)));
}

// Older upstream releases saved a config's own content as the original, so the OS has to vouch for the path.
bool trusts_inherited_backup(const fsops::Root& root, const std::string& path, bool in_usr_etc) {
  if (in_usr_etc) return true;
  if (has_rpm_database(root)) return a_package_owns(root, path);
  return !root.exists("/usr/etc");
}

}  // namespace

std::set<std::string> paths_baked_into_os(const fsops::Root& root) {
  std::set<std::string> baked;
  std::vector<std::string> stale_warnings;
  if (const auto config = baked_config(root)) {
    for (const auto& entry : entries_of(config, nullptr, stale_warnings)) baked.insert(entry.path);
  }
  return baked;
}

bool is_as_packaged(const fsops::Root& root, const std::string& path) {
  if (!has_rpm_database(root) || !a_package_owns(root, path)) return false;
  const auto outcome =
      runtime::run(root, {.argv = {"rpm", "-qf", "--qf", "[%{FILEDIGESTS} %{FILENAMES}\n]", "--", path},
                          .timeout = std::chrono::minutes(1)});
  const auto lines = text::split(outcome.output, '\n');
  return std::ranges::count(lines, rendering::sha256_hex(root.read(path).value_or("")) + " " + path) != 0;
}

bool have_same_data(const fsops::Root& root, const std::string& first, const std::string& second) {
  const auto a = root.inspect_physical(first);
  const auto b = root.inspect_physical(second);
  if (a.type != b.type || a.size != b.size) return false;
  if (a.type == fsops::Type::link) return a.target == b.target;
  return a.type == fsops::Type::file && a.size <= fsops::Root::default_read_limit &&
         root.read(first) == root.read(second);
}

bool is_os_default(const fsops::Root& root, const std::string& path, const std::string& physical) {
  if (!fsops::is_within(path, "/etc")) return false;
  const auto node = root.inspect_physical(physical);
  if (!node) return false;
  const auto shipped = root.resolve("/usr" + path);
  return root.inspect_physical(shipped).metadata == node.metadata && have_same_data(root, shipped, physical);
}

Original find_original(const fsops::Root& root, const std::string& path, const Ledger::Claim& claim, bool is_baked) {
  using Known = Ledger::Claim::Original;
  // An enablement link that was absent had been turned off on purpose, whatever the OS ships.
  // A package's file must not be deleted, baked or not: ostree would keep it out of every later deployment.
  const bool may_be_shipped = fsops::is_within(path, "/etc") && claim.unit.empty() &&
                              (!is_baked || (has_rpm_database(root) && a_package_owns(root, path)));
  const auto shipped = may_be_shipped ? existing(root, "/usr" + path) : "";
  const bool may_be_saved = claim.original != Known::none && claim.original != Known::in_place;
  const auto backup = !may_be_saved ? "" : existing(root, paths::backup_of(path));
  if (backup.empty()) return {shipped, !shipped.empty()};
  // ostree would have kept an untouched file up to date, or dropped it with its image.
  const bool is_outdated =
      claim.is_os_default && !is_baked && root.exists("/usr/etc") && !is_os_default(root, path, backup);
  if (is_outdated) return {shipped, !shipped.empty(), Original::Backup::outdated_default};
  if (claim.original == Known::saved) return {backup};
  // Upstream's stamp says that there was no original, whatever an older backup claims.
  if (!root.inspect(paths::stamp_of(path)) && trusts_inherited_backup(root, path, !shipped.empty())) return {backup};
  return {shipped, !shipped.empty(), Original::Backup::untrusted};
}

}  // namespace mcd::plan
