#include "daemon/doctor/dropins.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "fsops/path.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::doctor {
namespace {

using systemd::UnitName;

// As in systemd.unit(5). Of two drop-ins with one name, systemd reads the one that it finds first.
constexpr std::array unit_directories{
    "/etc/systemd/system.control",   "/run/systemd/system.control",  "/run/systemd/transient",
    "/run/systemd/generator.early",  "/etc/systemd/system",          "/etc/systemd/system.attached",
    "/run/systemd/system",           "/run/systemd/system.attached", "/run/systemd/generator",
    "/usr/local/lib/systemd/system", "/usr/lib/systemd/system",      "/lib/systemd/system",
    "/run/systemd/generator.late"};

// OpenShift's services write the node's address and name into these, and the last two are a config daemon's own.
constexpr std::array<std::string_view, 7> openshifts_dropins{
    "/etc/systemd/system/crio.service.d/20-nodenet.conf",
    "/etc/systemd/system/kubelet.service.d/20-nodenet.conf",
    "/etc/systemd/system/kubelet.service.d/20-aws-node-name.conf",
    "/etc/systemd/system/kubelet.service.d/20-aws-providerid.conf",
    "/etc/systemd/system/kubelet.service.d/20-openstack-node-name.conf",
    "/run/systemd/system/rpm-ostreed.service.d/bug2111817.conf",
    "/run/systemd/system/rpm-ostreed.service.d/temporal-policy-binding.conf"};

// For "a-b@c.service": itself, "a-b@.service", "a-.service", "a-@c.service" and "a-@.service".
void add_dropin_names(UnitName unit, std::vector<std::string>& names) {
  names.push_back(unit.text());
  if (unit.is_instance()) add_dropin_names({UnitName::Kind::pattern, unit.prefix, "", unit.type}, names);
  const auto dash = std::string_view(unit.prefix).substr(0, unit.prefix.size() - 1).rfind('-');
  if (dash == std::string_view::npos || dash == 0) return;
  unit.prefix.resize(dash + 1);
  if (unit.is_template()) unit.kind = UnitName::Kind::plain;
  add_dropin_names(std::move(unit), names);
}

class DropinFinder {
 public:
  DropinFinder(const fsops::Root& root, const plan::DesiredState& desired) : root_(root), desired_(desired) {
    std::set<std::string> seen;
    for (const char* directory : unit_directories) {
      if (!seen.insert(root.resolve(directory, fsops::Follow::all)).second) continue;
      for (const auto& name : root.list(directory)) {
        if (name.ends_with(".d")) list_dropins(directory, name);
      }
    }
  }

  std::vector<StrayDropin> run(std::set<std::string> units) {
    std::map<std::string, std::vector<UnitName>> aliases;
    for (const auto& name : names_) {
      const auto parsed = UnitName::parse(name);
      if (!parsed || units.contains(name)) continue;
      // A drop-in for one instance overrides the managed template.
      if (parsed->is_instance() && units.contains(parsed->template_text())) units.insert(name);
      if (const auto unit = aliased_by(name); units.contains(unit)) aliases[unit].push_back(*parsed);
    }
    for (const auto& unit : units) {
      if (const auto parsed = UnitName::parse(unit)) check(*parsed, aliases[unit]);
    }
    std::vector<StrayDropin> strays;
    strays.reserve(strays_.size());
    for (auto& [path, stray] : strays_) strays.push_back(std::move(stray));
    return strays;
  }

 private:
  struct Dropin {
    std::string path;
    bool is_managed = false;
    bool is_shipped = false;
    bool is_empty = false;  // Or a link to /dev/null. It only hides others.
  };

  bool is_shipped(const std::string& path) const {
    if (path.starts_with("/usr/lib/") || path.starts_with("/lib/") || path.starts_with("/run/systemd/generator"))
      return true;
    if (std::ranges::find(openshifts_dropins, path) != openshifts_dropins.end()) return true;
    // ostree keeps the image's own /etc in /usr/etc.
    const auto original = path.starts_with("/etc/") ? root_.inspect("/usr" + path) : fsops::Node();
    if (original.type == fsops::Type::link) return original.target == root_.inspect(path).target;
    return original.type == fsops::Type::file && root_.inspect(path).type == fsops::Type::file &&
           root_.read("/usr" + path) == root_.read(path);
  }

  void list_dropins(const std::string& directory, const std::string& name) {
    const auto folder = fsops::join(directory, name);
    for (const auto& file : root_.list(folder)) {
      if (!file.ends_with(".conf") || file.starts_with('.')) continue;
      const auto path = fsops::join(folder, file);
      const auto node = root_.inspect(path);
      if (node.type != fsops::Type::file && node.type != fsops::Type::link) continue;
      const bool is_managed = desired_.contains(root_.resolve(path));
      dropins_[folder].push_back(
          {path, is_managed, !is_managed && is_shipped(path), node.size == 0 || node.target == "/dev/null"});
      names_.insert(name.substr(0, name.size() - 2));
    }
  }

  // Empty unless the name is a link.
  std::string aliased_by(const std::string& name) const {
    for (const char* directory : unit_directories) {
      if (const auto node = root_.inspect(fsops::join(directory, name))) {
        return node.type == fsops::Type::link ? node.target.substr(node.target.rfind('/') + 1) : "";
      }
    }
    return "";
  }

  // In the order in which systemd looks: by the unit's name, then by its aliases, and last by its type.
  std::vector<const Dropin*> dropins_of(const UnitName& unit, const std::vector<UnitName>& aliases) const {
    std::vector<std::vector<std::string>> rounds(1);
    add_dropin_names(unit, rounds.back());
    for (const auto& alias : aliases) add_dropin_names(alias, rounds.emplace_back());
    rounds.push_back({unit.type});
    std::vector<const Dropin*> found;
    for (auto& names : rounds) {
      std::erase_if(names, [&](const auto& name) { return !names_.contains(name); });
      for (const char* directory : unit_directories) {
        for (const auto& name : names) {
          const auto folder = dropins_.find(fsops::join(directory, name + ".d"));
          if (folder == dropins_.end()) continue;
          for (const auto& dropin : folder->second) found.push_back(&dropin);
        }
      }
    }
    return found;
  }

  void check(const UnitName& unit, const std::vector<UnitName>& aliases) {
    std::map<std::string, std::vector<const Dropin*>> by_file_name;
    for (const auto* dropin : dropins_of(unit, aliases)) by_file_name[fsops::name_of(dropin->path)].push_back(dropin);
    for (const auto& [name, rivals] : by_file_name) {
      const auto& read = *rivals.front();
      const auto has_settings = [](const Dropin* each) { return !each->is_empty; };
      if (read.is_managed || read.is_shipped || std::ranges::none_of(rivals, has_settings)) continue;
      auto& stray = strays_[read.path];
      stray.path = read.path;
      stray.units.push_back(unit.text());
      for (const auto* hidden : rivals) {
        if (hidden->is_managed) stray.hides = hidden->path;
      }
    }
  }

  const fsops::Root& root_;
  const plan::DesiredState& desired_;
  std::map<std::string, std::vector<Dropin>> dropins_;  // By their directory.
  std::set<std::string> names_;                         // Those of these directories, without ".d".
  std::map<std::string, StrayDropin> strays_;
};

}  // namespace

std::vector<StrayDropin> find_stray_dropins(const fsops::Root& root, const std::set<std::string>& units,
                                            const plan::DesiredState& desired) {
  return DropinFinder(root, desired).run(units);
}

}  // namespace mcd::doctor
