#include "daemon/os/originals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string_view>

#include "daemon/os/arguments.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/words.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/durable.hpp"

namespace mcd::os {
namespace {

// An OS or its installer sets these for the machine's console, disks and network.
bool describes_the_machine(std::string_view argument) {
  constexpr std::array<std::string_view, 13> keys{"console", "earlycon",    "earlyprintk", "root",       "rootflags",
                                                  "rw",      "boot",        "ip",          "nameserver", "bond",
                                                  "vlan",    "net.ifnames", "fips"};
  return std::ranges::find(keys, argument.substr(0, argument.find('='))) != keys.end() || argument.starts_with("rd.") ||
         argument.starts_with("ignition.");
}

Arguments machine_arguments(Arguments arguments) {
  std::erase_if(arguments, [](const auto& argument) { return !describes_the_machine(argument); });
  return arguments;
}

// CoreOS appends root= when it first boots, and daemons append later. So no daemon put these there.
Arguments before_root(const Arguments& present, const Arguments& listed) {
  const auto root = std::ranges::find_if(present, [](const auto& each) { return each.starts_with("root="); });
  return root == present.end() || has(listed, *root) ? Arguments() : Arguments(present.begin(), root);
}

bool names(const rendering::OsSpec& spec, const std::string& argument) {
  return has(spec.kernel_arguments, argument) || has(spec.forbidden_arguments, argument);
}

Arguments own_arguments(const Transition& transition, const Arguments& present, const Arguments& recorded,
                        bool provisioning) {
  const auto& from = transition.from.kernel_arguments;
  const auto& to = transition.to.kernel_arguments;
  // An installer that applies a config's arguments applies them all.
  const bool has_them_from_installer = provisioning && minus(to, present).empty();
  auto own = minus(present, has_them_from_installer ? either(from, to) : from);
  own = either(own, machine_arguments(has_them_from_installer ? present : before_root(present, from)));
  // One that is gone is no longer the machine's, unless a config took it away.
  auto gone = minus(recorded, present);
  std::erase_if(gone, [&](const auto& argument) { return has(transition.from.forbidden_arguments, argument); });
  own = either(own, minus(recorded, gone));
  std::erase_if(own, [&](const auto& each) { return !names(transition.from, each) && !names(transition.to, each); });
  return own;
}

}  // namespace

Originals OriginalsRecord::on(const std::string& booted_image) const {
  return booted_image == image ? Originals{either(own.kernel_arguments, image_arguments), own.packages} : own;
}

OriginalsRecord OriginalsRecord::after(const Transition& transition) const {
  auto next = *this;
  for (const auto* spec : {&transition.from, &transition.to}) {
    const auto is_listed = [&](const auto& argument) { return names(*spec, argument); };
    std::erase_if(next.own.kernel_arguments, is_listed);
    std::erase_if(next.image_arguments, is_listed);
    std::erase_if(next.own.packages, [&](const auto& package) { return asks_for(*spec, package); });
  }
  next.own = {either(next.own.kernel_arguments, transition.originals.kernel_arguments),
              either(next.own.packages, transition.originals.packages)};
  if (next.image_arguments.empty()) next.image.clear();
  return next;
}

Originals find_originals(const Transition& transition, const Deployment& booted, const Originals& recorded,
                         bool provisioning) {
  auto packages = booted.packages;
  std::erase_if(packages, [&](const auto& package) {
    if (asks_for(transition.from, package)) return !has(recorded.packages, package);
    return provisioning || !asks_for(transition.to, package);
  });
  return {own_arguments(transition, booted.kernel_arguments, recorded.kernel_arguments, provisioning), packages};
}

Originals originals_for(System& system, Transition transition, const rendering::OsSpec& also_applied) {
  auto& from = transition.from;
  from.kernel_arguments = either(from.kernel_arguments, also_applied.kernel_arguments);
  from.extensions = either(from.extensions, also_applied.extensions);
  if (from.kernel_type == "default") from.kernel_type = also_applied.kernel_type;
  const auto asks_for_nothing = [](const rendering::OsSpec& spec) {
    return spec.kernel_arguments.empty() && spec.forbidden_arguments.empty() && spec.extensions.empty() &&
           spec.kernel_type == "default";
  };
  return asks_for_nothing(from) && asks_for_nothing(transition.to) ? Originals() : system.originals(transition);
}

OriginalsRecord load_originals(const fsops::Root& root) {
  const auto text = root.read(originals_file);
  if (!text) return {};
  try {
    const auto record = nlohmann::json::parse(*text);
    return {{record.at("kernelArguments"), record.at("packages")}, record.at("image"), record.at("imageArguments")};
  } catch (const nlohmann::json::exception&) {
    // No update could mend it if this stopped them all.
    log::warn(fmt::format("{} is damaged; going on as on a node that has no such record", originals_file));
    return {};
  }
}

void change_originals(const fsops::Root& root, const std::function<OriginalsRecord(OriginalsRecord)>& change) {
  const auto before = load_originals(root);
  const auto after = change(before);
  if (after == before) return;
  if (after == OriginalsRecord()) return fsops::remove_tree(root, originals_file);
  const nlohmann::json record{{"format", 1},
                              {"kernelArguments", after.own.kernel_arguments},
                              {"packages", after.own.packages},
                              {"image", after.image},
                              {"imageArguments", after.image_arguments}};
  // An argument can hold a password.
  fsops::write_file(root, originals_file, record.dump() + "\n", fsops::owned_by_us(0600));
}

}  // namespace mcd::os
