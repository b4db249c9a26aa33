#include "rendering/fragments/kustomization.hpp"

#include <fmt/core.h>

#include "rendering/message.hpp"

namespace mcd::fragments {
namespace {

// Empty when there is none.
std::string difference_from_folder(const Kustomization& kustomization, const std::set<std::string>& files) {
  if (!kustomization.transformation.empty()) return "it has " + rendering::key_in_quotes(kustomization.transformation);
  std::set<std::string_view> listed;
  for (std::string_view resource : kustomization.resources) {
    if (resource.starts_with("./")) resource.remove_prefix(2);
    if (resource.ends_with('/')) resource.remove_suffix(1);
    if (resource.starts_with("..") || resource.starts_with('/') || resource.find("//") != std::string_view::npos) {
      return "it lists a resource outside its folder";
    }
    listed.insert(resource);
  }
  const std::string folder = kustomization.file.substr(0, kustomization.file.rfind('/') + 1);
  for (auto file = files.lower_bound(folder); file != files.end() && file->starts_with(folder); ++file) {
    std::string_view path = std::string_view(*file).substr(folder.size());
    while (!listed.contains(path) && path.find('/') != std::string_view::npos) path = path.substr(0, path.rfind('/'));
    if (!listed.contains(path)) return "it does not list " + rendering::escaped(*file);
  }
  return "";
}

}  // namespace

bool is_kustomization_name(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization";
}

Kustomization read_kustomization(const rendering::Field& object) {
  Kustomization kustomization{object.origin().file, object["resources"].texts()};
  for (const auto& member : object.value().items) {
    const std::string& key = member.key;
    const bool is_harmless = key == "apiVersion" || key == "kind" || key == "metadata" || key == "resources" ||
                             key == "namespace" || key == "commonAnnotations";
    if (!is_harmless) kustomization.transformation = key;
  }
  return kustomization;
}

void compare_with_folder(const Kustomization& kustomization, const std::set<std::string>& files,
                         rendering::Diagnostics& problems) {
  const std::string difference = difference_from_folder(kustomization, files);
  if (difference.empty()) return;
  problems.add(rendering::Rule::passed_over, kustomization.file, 0,
               fmt::format("kustomize is not run, and would give another result: {}. Give the output of `kustomize "
                           "build` in place of the folder",
                           difference));
}

}  // namespace mcd::fragments
