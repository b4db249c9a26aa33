#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

// What can be told of a kustomization without running kustomize, which is enough to know when to run it.
namespace mcd::fragments {

struct Kustomization {
  std::vector<std::string> resources;   // Each a file, a folder or a URL.
  std::vector<std::string> others;      // Whatever else in it could be a file's name.
  std::vector<std::string> generators;  // The files for its plugins, which are not run.
  std::string charts;                   // Its Helm charts, as text.
  bool is_component = false;
  bool copies_values = false;  // From one object to another.
};

bool is_kustomization_name(std::string_view name);
// Adds whatever in it could be one.
void add_file_names(const rendering::Value& value, std::vector<std::string>& names);
Kustomization read_kustomization(const rendering::Value& object);
bool is_remote(std::string_view resource);

enum class Remotes { keep, leave_out };
// Its text without the plugins and the Helm charts, which would run programs of the repository's choosing.
std::string without_programs(const std::string& text, Remotes remotes);

// Gives each value of an object that kustomize has built the line of that value in its source, or of the nearest one.
void take_lines(rendering::Value& built, const rendering::Value& source);

}  // namespace mcd::fragments
