#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "daemon/os/system.hpp"

// Kernel types and extensions, as the packages that RHCOS and SCOS layer for them.
namespace mcd::os {

using Packages = std::vector<std::string>;

const Packages& kernel_packages(const std::string& kernel_type);
// The type that a deployment's layered packages amount to.
std::string kernel_type_of(const Packages& layered);
// What every release installs, sorted. An unknown extension has none.
Packages extension_packages(const std::vector<std::string>& extensions);
// Those of `candidates` that only some releases add to these extensions or kernel types. The extensions image decides.
Packages optional_packages(const std::vector<std::string>& names, Packages candidates);
// Whether the package belongs to one of the spec's extensions, or stands for its kernel type.
bool asks_for(const rendering::OsSpec& spec, const std::string& package);
// Those of `layered` that belong to extensions which the transition drops, and are not among its originals.
Packages packages_given_up(const Transition& transition, Packages layered);
// The names of the RPMs among these files.
Packages packages_among(const std::vector<std::string>& files);

std::vector<std::string> unknown_extensions(std::vector<std::string> extensions);
// What follows for a node that has it.
std::string describe_unknown_extension(const std::string& name);

// Throws rendering::Unreconcilable for an unknown extension that is added, or a kernel that this architecture lacks.
void check_packages(const Transition& transition);

// `in_image` is asked only about packages that are wanted and not layered.
std::vector<Mismatch> compare_packages(const Transition& transition, const Packages& layered,
                                       const std::function<bool(const std::string&)>& in_image);

// For mcd_local_unsupported_packages: the booted deployment's package changes that no extension accounts for.
std::size_t count_unsupported_packages(const std::vector<Deployment>& deployments);

}  // namespace mcd::os
