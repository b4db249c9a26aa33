#include "daemon/control/configs.hpp"

#include <nlohmann/json.hpp>

#include "daemon/host/log.hpp"
#include "daemon/host/text.hpp"
#include "daemon/state/current.hpp"
#include "daemon/state/paths.hpp"
#include "fsops/durable.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"

namespace mcd::control {
namespace {

state::Config copy_on_disk(const fsops::Root& root, const std::string& name) {
  for (const auto& path : {state::paths::served_config, state::paths::current_config}) {
    try {
      // First boot records the config without its files.
      if (path == state::paths::current_config && is_new_node(root)) continue;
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

class MissingConfig : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace

TargetName current_of(const cluster::NodeView& node) {
  return {node.annotation("currentConfig"), node.annotation("currentImage")};
}
TargetName desired_of(const cluster::NodeView& node) {
  return {node.annotation("desiredConfig"), std::string(text::trimmed(node.annotation("desiredImage")))};
}
TargetName name_of(const state::Target& target) { return {target.config->name, target.image}; }

state::Target fetch_target(cluster::Api& api, const fsops::Root& root, const TargetName& name) {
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

state::Target fetch_annotated_config(cluster::Api& api, const fsops::Root& root) {
  const auto name = current_of(api.node().value_or(cluster::NodeView()));
  try {
    return fetch_target(api, root, name);
  } catch (const MissingConfig& missing) {
    if (!is_new_node(root)) throw;
    throw std::runtime_error("bootstrap generated MC " + name.config +
                             " is not one that the cluster rendered: " + missing.what() +
                             ". Next: `mcd-agent diff` shows how the installer's config differs from the pool's");
  }
}

bool is_still_current(const fsops::Root& root, const state::Target& current) {
  const auto now = state::load_current(root, current.config);
  return now && now->config->json == current.config->json;
}

bool is_new_node(const fsops::Root& root) { return root.exists(state::paths::initial_annotations); }

void end_provisioning(const fsops::Root& root) {
  if (is_new_node(root)) fsops::move(root, state::paths::initial_annotations, state::paths::used_initial_annotations);
}

cluster::AnnotationPatch initial_annotations(const fsops::Root& root, const cluster::NodeView& node) {
  cluster::AnnotationPatch patch;
  const auto& path = state::paths::initial_annotations;
  if (const auto bytes = root.read(path)) {
    const auto annotations = rendering::parse_document(*bytes, path);
    for (const auto& [key, value] : annotations.items()) {
      if (!value.is_string()) throw rendering::ConfigError((path + ": ").append(key).append(": expected a string"));
      if (key.starts_with(cluster::annotation_prefix))
        patch[key.substr(cluster::annotation_prefix.size())] = value.get<std::string>();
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

}  // namespace mcd::control
