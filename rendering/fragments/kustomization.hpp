#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

// What can be told of a kustomization without running kustomize, which is enough to know when to run it.
namespace mcd::fragments {

struct Kustomization {
  std::vector<std::string> resources;      // Each a file, a folder or a URL.
  std::set<std::string> components;        // Those of them that are components.
  std::vector<std::string> data_files;     // What it makes ConfigMaps and Secrets of.
  std::vector<std::string> others;         // Whatever else in it could be a file's name.
  std::vector<std::string> generators;     // The files for its plugins, which are not run.
  std::string charts;                      // Its Helm charts, as text.
  std::vector<std::string> chart_folders;  // Where it looks for those.
  bool is_component = false;
  bool copies_values = false;  // From one object to another.
};

bool is_kustomization_name(std::string_view name);
// Adds whatever in it could be one.
void add_file_names(const rendering::Value& value, std::vector<std::string>& names);
Kustomization read_kustomization(const rendering::Value& object);
bool is_remote(std::string_view resource);

// kustomize reads no file above a kustomization's folder unless it may read any. So a copy of the folder gets such a
// file under this name.
std::string name_within(std::string name);
std::string name_before_copying(std::string name);

// Its text for a copy of its folder: without these remote resources, with these files from above named as within, and
// without the plugins and the Helm charts, which would run programs of the repository's choosing.
std::string text_for_copy(const std::string& text, const std::set<std::string>& left_out,
                          const std::set<std::string>& from_above);

// Gives each value of an object that kustomize has built the line of that value in its source, or of the nearest one.
void take_lines(rendering::Value& built, const rendering::Value& source);

}  // namespace mcd::fragments
