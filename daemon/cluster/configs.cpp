#include "daemon/cluster/configs.hpp"

#include <nlohmann/json.hpp>

#include "daemon/host/log.hpp"
#include "daemon/host/text.hpp"
#include "daemon/state/paths.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"

namespace mcd::cluster {
namespace {

// The config that the machine-config server provisioned the node with.
constexpr const char* served_config = "/etc/mcs-machine-config-content.json";

state::Config copy_on_disk(const fsops::Root& root, const std::string& name) {
  for (const auto& path : {std::string(served_config), state::paths::current_config}) {
    try {
      const auto bytes = root.read(path);
      auto config = bytes ? state::parse_config(*bytes, path) : nullptr;
      if (config && config->name == name) return config;
    } catch (const rendering::ConfigError& error) {
      log::warn(error.what());
    }
  }
  const auto kept = state::find_in_history(root, name);
  return kept ? kept->config : nullptr;
}

}  // namespace

TargetName current_of(const NodeView& node) {
  return {node.annotation("currentConfig"), node.annotation("currentImage")};
}
TargetName desired_of(const NodeView& node) {
  return {node.annotation("desiredConfig"), node.annotation("desiredImage")};
}
TargetName name_of(const state::Target& target) { return {target.config->name, target.image}; }

state::Target fetch_target(Api& api, const fsops::Root& root, const TargetName& name) {
  if (const auto bytes = api.machine_config(name.config)) {
    return {state::parse_config(*bytes, "MachineConfig " + name.config), name.image};
  }
  if (auto config = copy_on_disk(root, name.config)) {
    log::warn("the cluster has no MachineConfig " + name.config + "; using the copy in " + config->source);
    return {std::move(config), name.image};
  }
  throw MissingConfig("missing MachineConfig " + name.config + ": machineconfig.machineconfiguration.openshift.io " +
                      text::quoted(name.config) + " not found, and the node has no copy");
}

AnnotationPatch initial_annotations(const fsops::Root& root, const NodeView& node) {
  AnnotationPatch patch;
  const auto& path = state::paths::initial_annotations;
  if (const auto bytes = root.read(path)) {
    const auto annotations = rendering::parse_document(*bytes, path);
    for (const auto& [key, value] : annotations.items()) {
      if (!value.is_string()) throw rendering::ConfigError(path + ": " + key + ": expected a string");
      if (key.starts_with(annotation_prefix)) patch[key.substr(annotation_prefix.size())] = value.get<std::string>();
    }
    if (patch["currentConfig"].value_or("").empty()) throw rendering::ConfigError(path + ": currentConfig: missing");
  } else {
    std::vector<std::string> warnings;
    const auto current = state::load_current_or_copy(root, warnings);
    if (!current) {
      throw std::runtime_error("the node has no currentConfig annotation, and neither " + path + " nor " +
                               state::paths::current_config + " says what it should be; set the annotation");
    }
    patch["currentConfig"] = patch["desiredConfig"] = current->config->name;
    if (!current->image.empty()) patch["currentImage"] = patch["desiredImage"] = current->image;
  }
  // The controller may have been first.
  if (!node.annotation("desiredConfig").empty()) {
    patch.erase("desiredConfig");
    patch.erase("desiredImage");
  }
  // Done is said only after validation.
  patch.erase("state");
  return patch;
}

}  // namespace mcd::cluster
