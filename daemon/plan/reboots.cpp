#include "daemon/plan/reboots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

using rendering::Change;
using rendering::MachineConfig;
using Subject = Change::Subject;
using Objection = std::optional<std::string>;

// Each row lists the beginnings of names in /etc, /usr/lib and the like, which are also those of their units.
struct Area {
  std::string_view names;
  std::string_view why;
};

constexpr std::array kernel_areas = std::to_array<Area>({
    {"modprobe modules depmod firmware", "bears on kernel modules, which would stay loaded"},
    {"udev systemd/network", "bears on devices, which would not be found again"},
    {"selinux audit ima/ keys/ system-fips usbguard", "bears on the kernel's security policy"},
    {"fstab crypttab veritytab integritytab multipath lvm mdadm iscsi nvme systemd/zram containers/storage.conf",
     "bears on storage, which would stay as it is set up"},
    {"NetworkManager nmstate openvswitch ovs ipsec hostname sysconfig/network nftables sysconfig/nftables iptables"
     " ip6tables sysconfig/ip firewalld",
     "bears on the network, which the kernel would keep as it is"},
    {"tuned tmpfiles.d binfmt.d vconsole.conf kdump sysconfig/kdump systemd/system.conf",
     "has settings that the kernel or /run would keep"},
    {"dracut kernel ostree/prepare-root.conf pivot machine-id", "is for early boot"},
});
constexpr Area boot_loader_area{"default/grub grub zipl fwupd", "is for the boot loader or the firmware"};

// What a unit or a script has done with these outlasts a soft reboot.
constexpr std::string_view kernel_tools =
    "/sys/ /proc/irq/ sysctl modprobe insmod rmmod iptables ip6tables nft ip tc ethtool nmcli ovs-vsctl setsebool"
    " semodule semanage mount swapon losetup dmsetup udevadm driverctl ipset ebtables auditctl tuned-adm nmstatectl";
// What it does with these takes effect in the firmware or the boot loader.
constexpr std::string_view firmware_tools =
    "mlxconfig mstconfig fwupdmgr efibootmgr mokutil grubby grub2-editenv clevis systemd-cryptenroll";
// The kernel takes only one change of such a setting, or applies it only to what is made later.
constexpr std::string_view lasting_sysctls = "_disabled ptrace_scope .default. default_qdisc";

bool is_in_area(const Area& area, std::string_view path) {
  for (const std::string_view top : {"/etc/systemd/system/systemd-", "/etc/systemd/system/", "/etc/", "/usr/lib/",
                                     "/usr/local/lib/", "/usr/local/etc/", "/var/lib/"}) {
    if (!path.starts_with(top)) continue;
    return std::ranges::any_of(rendering::words_of(area.names),
                               [&](std::string_view name) { return path.substr(top.size()).starts_with(name); });
  }
  return false;
}

std::optional<std::string_view> tool_in(std::string_view program, std::string_view tools) {
  constexpr std::string_view separators = " \t\n/=;|&('\"`-";
  for (const auto tool : rendering::words_of(tools)) {
    for (auto at = program.find(tool); at != program.npos; at = program.find(tool, at + 1)) {
      const bool begins_word = at == 0 || separators.find(program[at - 1]) != separators.npos;
      const auto next = program.substr(at + tool.size(), 1);
      // A script may keep a tool's path in a variable.
      const bool is_its_path = program.substr(0, at).ends_with("bin/") && separators.find(next) != separators.npos;
      if (tool.starts_with('/') || is_its_path || (begins_word && (next == " " || next == "-"))) return tool;
    }
  }
  return std::nullopt;
}

std::string content_at(const MachineConfig& config, const std::string& path) {
  const auto* file = config.file_at(path);
  return file != nullptr ? file->content : "";
}

// The text of a script, or of a unit with its drop-ins and the config's scripts that they name.
std::string program_of(const MachineConfig& config, const Change& change) {
  std::string program;
  if (change.subject == Subject::path) {
    program = content_at(config, change.name);
    if (program.starts_with("#!")) return program;
    if (!change.name.starts_with("/etc/systemd/system/")) return "";
  } else if (const auto unit = std::ranges::find(config.units, change.name, &rendering::Unit::name);
             unit != config.units.end()) {
    program = unit->contents;
    for (const auto& dropin : unit->dropins) program += dropin.contents;
  }
  std::string scripts;
  for (const auto& file : config.files) {
    if (file.content.starts_with("#!") && program.find(file.path) != std::string::npos) scripts += file.content;
  }
  return program + scripts;
}

std::map<std::string, std::string> sysctls_in(std::string_view content) {
  std::map<std::string, std::string> settings;
  for (const auto& line : text::split(content, '\n')) {
    const auto equals = line.find('=');
    std::string key(text::trimmed(line.substr(0, equals)));
    if (equals == std::string::npos || key.starts_with('#') || key.starts_with(';')) continue;
    std::ranges::replace(key, '/', '.');
    settings[key] = text::trimmed(line.substr(equals + 1));
  }
  return settings;
}

// A soft reboot sets each sysctl again, and resets none.
Objection objection_of_sysctls(const std::string& before, const std::string& after) {
  const auto old = sysctls_in(before);
  const auto now = sysctls_in(after);
  for (const auto& [key, value] : old) {
    if (!now.contains(key)) return fmt::format("no longer sets {}, which the kernel would keep", key);
  }
  for (const auto& setting : now) {
    const auto is_part = [&](std::string_view part) { return setting.first.find(part) != std::string::npos; };
    const bool is_new = !old.contains(setting.first) || old.at(setting.first) != setting.second;
    if (is_new && std::ranges::any_of(rendering::words_of(lasting_sysctls), is_part))
      return fmt::format("sets {}, which only a new kernel is sure to take", setting.first);
  }
  return std::nullopt;
}

Objection objection_to_kexec(const Change& change, const MachineConfig& to) {
  // A new image says for itself, and its packages are part of it.
  constexpr std::string_view fields = "osImageURL baseOSExtensionsContainerImage extensions kernelArguments kernelType";
  if (change.subject == Subject::os)
    return rendering::has_word(fields, change.name) ? Objection() : "asks for a full reboot";
  if (fsops::is_within(change.name, "/boot") || is_in_area(boot_loader_area, change.name))
    return std::string(boot_loader_area.why);
  const auto tool = tool_in(program_of(to, change), firmware_tools);
  return tool ? Objection(fmt::format("runs {}, which {}", *tool, boot_loader_area.why)) : std::nullopt;
}

Objection objection_to_soft_reboot(const Change& change, const MachineConfig& from, const MachineConfig& to) {
  const std::string& name = change.name;
  if (change.subject == Subject::os) return name.starts_with("kernel") ? Objection("changes") : std::nullopt;
  if (is_sysctl_file(name)) {
    const auto of_configs = objection_of_sysctls(content_at(from, name), content_at(to, name));
    return of_configs ? of_configs : objection_of_sysctls(change.before, change.after);
  }
  for (const Area& area : kernel_areas) {
    if (is_in_area(area, change.subject == Subject::unit ? "/etc/systemd/system/" + name : name))
      return std::string(area.why);
  }
  if (name.starts_with("/run/")) return "is in /run, which would stay";
  for (const std::string_view type : {".mount", ".automount", ".swap", ".slice", ".device"}) {
    if (name.ends_with(type) || name.find(fmt::format("{}.d/", type)) != std::string::npos)
      return "stands for something that the kernel would keep";
  }
  const auto tool = tool_in(program_of(from, change), kernel_tools);
  return tool ? Objection(fmt::format("has used {}, whose effects the kernel would keep", *tool)) : std::nullopt;
}

std::string_view noun_of(RebootMethod method) {
  constexpr std::array<std::string_view, 3> nouns{"soft reboot", "kexec", "full reboot"};
  return nouns.at(static_cast<std::size_t>(method));
}

}  // namespace

bool RebootChoice::allows(RebootMethod method) const { return std::ranges::count(fast, method) > 0; }

void RebootChoice::rule_out(RebootMethod method, std::string_view why) {
  if (std::erase(fast, method) == 0) return;
  objections.push_back(fmt::format("no {}, as {}", noun_of(method), text::truncated(text::printable(why), 500)));
}

void RebootChoice::rule_out_all(std::string_view why) {
  while (!fast.empty()) rule_out(first(), why);
}

void RebootChoice::pass_over(const std::function<Objection(RebootMethod)>& obstacle_to) {
  while (const auto obstacle = fast.empty() ? std::nullopt : obstacle_to(first())) rule_out(first(), *obstacle);
}

std::string describe(const RebootChoice& choice) {
  auto parts = choice.objections;
  parts.insert(parts.begin(), fmt::format("a {}", noun_of(choice.first())));
  return text::joined(parts, "; ");
}

RebootChoice enough_for(RebootChoice choice, const std::vector<Change>& changes, const MachineConfig& from,
                        const MachineConfig& to) {
  for (const Change& change : changes) {
    if (choice.fast.empty()) break;
    if (const auto why = objection_to_kexec(change, to)) choice.rule_out_all(fmt::format("{} {}", change.name, *why));
    const auto why = choice.allows(RebootMethod::soft) ? objection_to_soft_reboot(change, from, to) : std::nullopt;
    if (why) choice.rule_out(RebootMethod::soft, fmt::format("{} {}", change.name, *why));
  }
  return choice;
}

bool is_sysctl_file(const std::string& path) {
  return path == "/etc/sysctl.conf" || fsops::parent_of(path).ends_with("/sysctl.d");
}

}  // namespace mcd::plan
