#include "rendering/quadlet.hpp"

#include <fmt/core.h>

#include "rendering/words.hpp"

namespace mcd::rendering {

std::optional<std::string> service_of_quadlet(std::string_view path) {
  const bool is_there =
      path.starts_with("/etc/containers/systemd/") || path.starts_with("/usr/share/containers/systemd/");
  if (!is_there || path.starts_with("/etc/containers/systemd/users/")) return std::nullopt;
  if (path.ends_with(".conf")) {
    path = path.substr(0, path.rfind('/'));
    if (!path.ends_with(".d")) return std::nullopt;
    path.remove_suffix(2);
  }
  const auto name = path.substr(path.rfind('/') + 1);
  const auto dot = name.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return std::nullopt;
  const auto type = name.substr(dot + 1);
  if (has_word("container kube", type)) return fmt::format("{}.service", name.substr(0, dot));
  if (!has_word("pod volume network image build artifact", type)) return std::nullopt;
  return fmt::format("{}-{}.service", name.substr(0, dot), type);
}

std::map<std::string, std::string> quadlets_of(const MachineConfig& config) {
  std::map<std::string, std::string> paths;
  for (const auto& file : config.files) {
    const auto service = service_of_quadlet(file.path);
    if (service && !file.path.ends_with(".conf") && !file.content.empty()) paths[*service] = file.path;
  }
  for (const auto& file : config.files) {
    const auto service = service_of_quadlet(file.path);
    if (service && file.content.find("ServiceName") != std::string::npos) paths.erase(*service);
  }
  return paths;
}

}  // namespace mcd::rendering
