#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/field.hpp"

// Kustomize is not run. A kustomization that only lists its folder's MachineConfigs gives the same result without it.
namespace mcd::fragments {

struct Kustomization {
  std::string file;
  std::vector<std::string> resources;
  std::string transformation;  // A key that may change the objects, if it has one.
};

bool is_kustomization_name(std::string_view name);
Kustomization read_kustomization(const rendering::Field& object);
// Warns when kustomize would give something else than `files`, which are those that hold MachineConfigs.
void compare_with_folder(const Kustomization& kustomization, const std::set<std::string>& files,
                         rendering::Diagnostics& problems);

}  // namespace mcd::fragments
