#include "daemon/plan/unit_links.hpp"

#include "fsops/path.hpp"
#include "systemd/install.hpp"

namespace mcd::plan {
namespace {

using fsops::Type;
using Install = systemd::InstallRequest::Verb;

// Old releases of upstream left two links behind when their units moved to another target. Returns the paths of
// those that are there, and that enabling the unit would no longer make.
std::vector<std::string> find_stale_links(const fsops::Root& root, const systemd::Overlay& overlay) {
  std::vector<std::string> stale;
  for (const char* name : {"network-online.target.requires/node-valid-hostname.service",
                           "network-online.target.wants/ovs-configuration.service"}) {
    auto path = fsops::join(systemd::config_directory, name);
    if (root.inspect(path).type != fsops::Type::link) continue;
    const auto enabled = systemd::plan_install(root, overlay, {{.unit = fsops::name_of(path)}});
    if (!enabled.links.contains(path)) stale.push_back(std::move(path));
  }
  return stale;
}

constexpr const char* ignition_presets = "/etc/systemd/system-preset/20-ignition.preset";

bool concerns_systemd(const std::string& path) { return path.find("/systemd/") != std::string::npos; }

systemd::PendingNode node_at(const fsops::Root& root, const std::string& physical) {
  const auto node = physical.empty() ? fsops::Node() : root.inspect_physical(physical);
  return {node.type, node.type == Type::file ? root.read(physical).value_or("") : node.target};
}

bool is_mask(const systemd::PendingNode& node) { return node.type == Type::link && node.data == "/dev/null"; }

// As upstream does, presets apply when a unit is added or changed, and are not enforced in between.
std::vector<systemd::InstallRequest> requests_for(const PlanRequest& request, const Ownership& owned) {
  std::map<std::string, const rendering::Unit*> before;
  if (request.previous) {
    for (const auto& unit : request.previous->config->units) before[unit.name] = &unit;
  }
  std::vector<systemd::InstallRequest> requests;
  for (const auto& unit : request.target.config->units) {
    const auto old = before.extract(unit.name);
    const bool text_changed = old && (old.mapped()->contents != unit.contents || old.mapped()->dropins != unit.dropins);
    if (unit.enabled) {
      requests.push_back({unit.name, *unit.enabled ? Install::enable : Install::disable, text_changed});
    } else if (unit.mask != true && (!old || *old.mapped() != unit)) {
      requests.push_back({unit.name, Install::preset, text_changed});
    }
  }
  // The links of a unit that leaves go back to what they were. Where nobody recorded that, the presets decide.
  for (const auto& [name, unit] : before) {
    if (!owned.claimed_units.contains(name) && !request.is_additive())
      requests.push_back({name, Install::preset, true});
  }
  return requests;
}

}  // namespace

UnitLinks plan_unit_links(const fsops::Root& root, const PlanRequest& request, const Ownership& owned,
                          const DesiredState& desired, const std::map<std::string, Original>& restored,
                          std::vector<std::string>& warnings) {
  systemd::Overlay overlay;
  // It repeats what the provisioning config enabled and disabled, and is no choice of the OS.
  overlay[ignition_presets] = {};
  for (const auto& [physical, original] : restored) {
    const auto& path = owned.paths.at(physical);
    if (concerns_systemd(path.spelled) && path.claim.unit.empty())
      overlay[path.spelled] = node_at(root, original.source);
  }
  for (const auto& [physical, entry] : desired) {
    if (entry.redacted_length) continue;  // The disk's copy is all that can say how the unit is enabled.
    if (concerns_systemd(entry.path) && entry.type != Type::directory && !entry.hard_link) {
      overlay[entry.path] = {entry.type, std::string(entry.text())};
    }
  }

  std::vector<Entry> entries;
  for (const auto& unit : request.target.config->units) {
    if (unit.mask != false || unit.size() != 0) continue;
    const auto path = unit_path(unit.name);
    const auto physical = root.resolve(path);
    if (desired.contains(physical)) continue;
    const auto present = node_at(root, physical);
    const auto eventual = overlay.contains(path) ? overlay.at(path) : present;
    if (is_mask(eventual) || (is_mask(present) && eventual.type == Type::absent)) {
      entries.push_back({.path = path, .role = Role::mask, .unit = unit.name});
      overlay[path] = {};
    }
  }

  auto install = systemd::plan_install(root, overlay, requests_for(request, owned));
  for (auto& [path, link] : install.links) {
    entries.push_back({path,
                       Role::enablement,
                       link.target ? Type::link : Type::absent,
                       make_data(link.target.value_or("")),
                       {0777},
                       link.unit});
  }
  warnings.insert(warnings.end(), install.warnings.begin(), install.warnings.end());
  std::vector<Gap> gaps;
  for (const auto& unit : request.target.config->units) {
    if (unit.enabled != true || !install.missing.contains(unit.name)) continue;
    gaps.push_back({"", Gap::Reason::no_unit, "units." + unit.name + ".enabled"});
  }
  std::erase_if(install.missing,
                [&](const auto& unit) { return !request.may_change_os() || owned.claimed_units.contains(unit); });
  auto stale = request.in_cluster() ? find_stale_links(root, overlay) : std::vector<std::string>();
  return {std::move(entries), std::move(install.missing), std::move(stale), std::move(install.consulted),
          std::move(gaps)};
}

}  // namespace mcd::plan
