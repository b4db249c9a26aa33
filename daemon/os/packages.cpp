#include "daemon/os/packages.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <set>

#include "daemon/os/words.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::os {
namespace {

// Of OpenShift 4.17 to 4.22 together. The controller refuses a name that its own release lacks.
const std::map<std::string, Packages>& extension_table() {
  static const std::map<std::string, Packages> table{
      {"ipsec", {"NetworkManager-libreswan", "libreswan"}},
      {"kerberos", {"krb5-workstation", "libkadm5"}},
      {"kernel-devel", {"kernel-devel", "kernel-headers"}},
      {"sandboxed-containers", {"kata-containers"}},
      {"sysstat", {"sysstat"}},
      {"two-node-ha", {"pacemaker", "pcs", "fence-agents-all"}},
      {"usbguard", {"usbguard"}},
      {"wasm", {"crun-wasm"}},
  };
  return table;
}

bool is_optional_in(const std::string& name, const std::string& package) {
  if (name == "ipsec") return fnmatch("openvswitch*-ipsec", package.c_str(), 0) == 0;
  return name == "realtime" && package == "kernel-rt-kvm";
}

bool belongs_to(const std::string& extension, const std::string& package) {
  const auto found = extension_table().find(extension);
  return found != extension_table().end() && (has(found->second, package) || is_optional_in(extension, package));
}

// Empty when all that the transition adds are known. Another release may have installed the others.
std::string unknown_extensions_fault(const Transition& transition) {
  auto extensions = unknown_extensions(transition.to.extensions);
  std::erase_if(extensions, [&](const auto& name) { return has(transition.from.extensions, name); });
  return extensions.empty() ? "" : "invalid extensions found: " + bracketed(extensions);
}

}  // namespace

const Packages& kernel_packages(const std::string& kernel_type) {
  static const Packages standard{"kernel", "kernel-core", "kernel-modules", "kernel-modules-core",
                                 "kernel-modules-extra"};
  static const Packages realtime{"kernel-rt-core", "kernel-rt-modules", "kernel-rt-modules-extra"};
  static const Packages large_pages{"kernel-64k-core", "kernel-64k-modules", "kernel-64k-modules-core",
                                    "kernel-64k-modules-extra"};
  if (kernel_type == "realtime") return realtime;
  return kernel_type == "64k-pages" ? large_pages : standard;
}

std::string kernel_type_of(const Packages& layered) {
  for (const char* type : {"realtime", "64k-pages"}) {
    if (has(layered, kernel_packages(type).front())) return type;
  }
  return "default";
}

Packages extension_packages(const std::vector<std::string>& extensions) {
  std::set<std::string> packages;
  for (const auto& [name, members] : extension_table()) {
    if (has(extensions, name)) packages.insert(members.begin(), members.end());
  }
  return {packages.begin(), packages.end()};
}

Packages optional_packages(const std::vector<std::string>& names, Packages candidates) {
  std::erase_if(candidates, [&](const auto& package) {
    return std::ranges::none_of(names, [&](const auto& name) { return is_optional_in(name, package); });
  });
  return candidates;
}

bool asks_for(const rendering::OsSpec& spec, const std::string& package) {
  if (spec.kernel_type != "default" && package == kernel_packages(spec.kernel_type).front()) return true;
  return std::ranges::any_of(spec.extensions, [&](const auto& extension) { return belongs_to(extension, package); });
}

Packages packages_given_up(const Transition& transition, Packages layered) {
  std::erase_if(layered, [&](const auto& package) {
    const auto holds_it = [&](const auto& extension) { return belongs_to(extension, package); };
    return std::ranges::none_of(transition.from.extensions, holds_it) ||
           std::ranges::any_of(transition.to.extensions, holds_it) || has(transition.originals.packages, package);
  });
  std::ranges::sort(layered);
  return layered;
}

Packages packages_among(const std::vector<std::string>& files) {
  std::set<std::string> names;
  for (const auto& file : files) {
    // NAME-VERSION-RELEASE.ARCH.rpm
    const auto release = file.rfind('-');
    const auto version = std::string_view(file).substr(0, release).rfind('-');
    if (file.ends_with(".rpm") && version != std::string::npos) names.insert(file.substr(0, version));
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> unknown_extensions(std::vector<std::string> extensions) {
  std::erase_if(extensions, [](const auto& name) { return extension_table().contains(name); });
  return extensions;
}

std::string describe_unknown_extension(const std::string& name) {
  return "spec.extensions: " + text::quoted(name) + " is unknown, so its packages can be neither installed nor checked";
}

void check_packages(const Transition& transition) {
  if (const auto fault = unknown_extensions_fault(transition); !fault.empty()) throw rendering::Unreconcilable(fault);
  const auto& spec = transition.to;
  utsname machine{};
  if (spec.kernel_type == "64k-pages" && uname(&machine) == 0 && std::string_view(machine.machine) != "aarch64") {
    throw rendering::Unreconcilable("64k-pages is only supported for aarch64 architecture");
  }
}

std::vector<Mismatch> compare_packages(const Transition& transition, const Packages& layered,
                                       const std::function<bool(const std::string&)>& in_image) {
  std::vector<Mismatch> mismatches;
  const auto& wanted_type = transition.to.kernel_type;
  const auto type = kernel_type_of(layered);
  // A kernel that neither config asks for is the administrator's, and so is one that was there before.
  const bool is_original = has(transition.originals.packages, kernel_packages(type).front());
  const bool wrong_kernel =
      type != wanted_type &&
      (wanted_type == "default" ? type == transition.from.kernel_type && !is_original
                                : type != "default" || !in_image(kernel_packages(wanted_type).front()));
  if (wrong_kernel) {
    mismatches.push_back(
        {"kernel-type", wanted_type, type,
         fmt::format("expected kernel type {}, have {}", text::quoted(wanted_type), text::quoted(type))});
  }

  const auto wanted = extension_packages(transition.to.extensions);
  auto missing = wanted;
  std::erase_if(missing, [&](const auto& name) { return has(layered, name) || in_image(name); });
  const auto left = packages_given_up(transition, layered);

  std::vector<std::string> faults;
  if (auto fault = unknown_extensions_fault(transition); !fault.empty()) faults.push_back(std::move(fault));
  if (!missing.empty()) faults.push_back("missing expected extension packages: " + bracketed(missing));
  if (!left.empty()) faults.push_back("old extension packages are still layered: " + bracketed(left));
  if (!faults.empty()) {
    mismatches.push_back(
        {"extensions", text::joined(wanted, " "), text::joined(layered, " "), text::joined(faults, "; ")});
  }
  return mismatches;
}

std::size_t count_unsupported_packages(const std::vector<Deployment>& deployments) {
  const auto is_unsupported = [](const std::string& name) {
    return std::ranges::none_of(extension_table(),
                                [&](const auto& extension) { return belongs_to(extension.first, name); });
  };
  std::size_t count = 0;
  for (const auto& deployment : deployments) {
    if (!deployment.booted) continue;
    for (const auto* list : {&deployment.packages, &deployment.removed_packages, &deployment.local_packages}) {
      count += std::ranges::count_if(*list, is_unsupported);
    }
  }
  return count;
}

}  // namespace mcd::os
