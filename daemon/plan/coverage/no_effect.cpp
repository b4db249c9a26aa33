#include "daemon/plan/coverage/no_effect.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <set>

#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "rendering/unit_text.hpp"

namespace mcd::plan {
namespace {

class Mounts {
 public:
  // A root that is itself in memory, such as a live system's, loses everything alike.
  explicit Mounts(const fsops::Root& root) : root_(root) {
    for (const char* path : {"/", "/etc", "/var"}) lasting_.insert(root.inspect(path, fsops::Follow::all).device);
  }

  bool is_lost_at_reboot(const std::string& physical) const {
    // An offline tree lacks the mounts that it will have.
    for (const char* directory : {"/run", "/var/run", "/dev"}) {
      if (fsops::is_within(physical, directory)) return true;
    }
    auto path = fsops::parent_of(physical);
    while (path != "/" && root_.inspect_physical(path).type != fsops::Type::directory) path = fsops::parent_of(path);
    const auto directory = root_.open_physical_directory(path);
    struct statfs mount {};
    return directory && ::fstatfs(directory.get(), &mount) == 0 &&
           (mount.f_type == TMPFS_MAGIC || mount.f_type == RAMFS_MAGIC) &&
           !lasting_.contains(fsops::inspect_at(directory.get(), "", path).device);
  }

 private:
  const fsops::Root& root_;
  std::set<std::uint64_t> lasting_;
};

bool had_empty_dropin(const Plan& plan, const std::string& unit, const rendering::Dropin& dropin) {
  if (!plan.previous) return false;
  const auto& units = plan.previous->config->units;
  const auto before = std::ranges::find(units, unit, &rendering::Unit::name);
  return before != units.end() && std::ranges::find(before->dropins, dropin) != before->dropins.end();
}

// An empty drop-in is not written, so it hides nothing.
void add_empty_dropins(const fsops::Root& root, const Plan& plan, std::vector<std::string>& warnings) {
  for (const auto& unit : plan.target.config->units) {
    for (const auto& dropin : unit.dropins) {
      if (!dropin.contents.empty() || had_empty_dropin(plan, unit.name, dropin)) continue;
      for (const char* directory : {"/usr/local/lib", "/usr/lib", "/lib"}) {
        const auto vendors = fmt::format("{}/systemd/system/{}.d/{}", directory, unit.name, dropin.name);
        if (!root.inspect(vendors)) continue;
        warnings.push_back(fmt::format(
            "the empty drop-in {} of {} is not written, so the vendor's {} stays in force; give it a comment as its "
            "contents to hide that",
            text::quoted(dropin.name), unit.name, vendors));
        break;
      }
    }
  }
}

constexpr std::string_view vendor_units = "/usr/lib/systemd/system";

bool may_have_drop_ins(const fsops::Root& root, const std::string& unit) {
  return !root.list(fmt::format("{}/{}.d", vendor_units, unit)).empty() ||
         !root.list(fmt::format("/etc/systemd/system/{}.d", unit)).empty();
}

bool cannot_be_enabled(const fsops::Root& root, const rendering::Unit& unit) {
  auto text = unit.contents;
  if (text.empty() && !root.inspect("/etc/systemd/system/" + unit.name) && !may_have_drop_ins(root, unit.name))
    text = root.read(fmt::format("{}/{}", vendor_units, unit.name)).value_or("");
  const auto installs = [](const std::string& each) { return rendering::read_unit_text(each).has_install_settings; };
  return !text.empty() && !installs(text) && std::ranges::none_of(unit.dropins, installs, &rendering::Dropin::contents);
}

// Empty if no unit of the OS pulls it in by a link in /usr, which disabling leaves alone.
std::string wanted_in_usr(const fsops::Root& root, const std::string& unit) {
  for (const auto& name : root.list(std::string(vendor_units))) {
    const bool holds_links = name.ends_with(".wants") || name.ends_with(".requires");
    if (holds_links && root.inspect(fmt::format("{}/{}/{}", vendor_units, name, unit)))
      return name.substr(0, name.rfind('.'));
  }
  return "";
}

void add_idle_enablement(const fsops::Root& root, const Plan& plan, std::vector<std::string>& warnings) {
  std::map<std::string_view, std::optional<bool>> before;
  if (plan.previous) {
    for (const auto& unit : plan.previous->config->units) before[unit.name] = unit.enabled;
  }
  for (const auto& unit : plan.target.config->units) {
    if (!unit.enabled || unit.mask == true || unit.redacted_length || before[unit.name] == unit.enabled) continue;
    if (*unit.enabled) {
      if (cannot_be_enabled(root, unit))
        warnings.push_back(unit.name + " has no [Install] section, so enabling it has no effect");
    } else if (const auto wanter = wanted_in_usr(root, unit.name); !wanter.empty()) {
      warnings.push_back(fmt::format("{} still starts although it is disabled, since the OS has {} want it; mask it",
                                     unit.name, text::printable(wanter)));
    }
  }
}

}  // namespace

void warn_of_entries_without_effect(const fsops::Root& root, Plan& plan) {
  auto& warnings = plan.warnings;
  if (plan.changes.empty() && plan.keeps_config()) return;
  const Mounts mounts(root);
  for (const auto& change : plan.changes) {
    if (plan.desired.contains(change.physical) && change.entry.type != fsops::Type::absent &&
        mounts.is_lost_at_reboot(change.physical)) {
      warnings.push_back(text::quoted(change.entry.path) +
                         " is on a tmpfs, so a reboot loses it, and the node then differs from its config; have "
                         "tmpfiles.d make it");
    }
  }
  add_empty_dropins(root, plan, warnings);
  add_idle_enablement(root, plan, warnings);
}

}  // namespace mcd::plan
