#include "daemon/node/chores.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/os/nic_names.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/revert_unit.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/store/current.hpp"
#include "daemon/store/privacy.hpp"
#include "daemon/store/unmanaged.hpp"
#include "fsops/durable.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::node {
namespace {

class RealChores final : public engine::Chores {
 public:
  RealChores(const host::Machine& machine, metrics::Metrics& metrics)
      : machine_(machine), root_(machine.root()), metrics_(metrics) {}

  plan::Config config(const std::string& name, const std::optional<std::string>& bytes, Missing missing) override {
    return config_named(root_, name, bytes, missing);
  }

  std::map<std::string, std::string> seed() override {
    constexpr std::string_view prefix = "machineconfiguration.openshift.io/";
    std::map<std::string, std::string> fields;
    const auto& path = paths::initial_annotations;
    if (const auto bytes = root_.read(path)) {
      const auto annotations = rendering::parse_document(*bytes, path);
      for (const auto& [key, value] : annotations.items()) {
        if (!value.is_string()) throw rendering::ConfigError(fmt::format("{}: {}: expected a string", path, key));
        if (key.starts_with(prefix)) fields[key.substr(prefix.size())] = value.get<std::string>();
      }
      if (fields["currentConfig"].empty()) throw rendering::ConfigError(path + ": currentConfig: missing");
      return fields;
    }
    std::vector<std::string> warnings;
    const auto current = store::load_current_or_copy(root_, warnings);
    if (!current) {
      throw std::runtime_error(fmt::format(
          "the node has no currentConfig annotation, and neither {} nor {} says what it should be; set the annotation",
          path, paths::current_config));
    }
    fields["currentConfig"] = fields["desiredConfig"] = current->config->name;
    if (!current->image.empty()) fields["currentImage"] = fields["desiredImage"] = current->image;
    return fields;
  }

  bool is_upstreams_of_this_boot(const plan::Target& current) override {
    if (!machine_.is_running() || store::is_newest_in_history(root_, current)) return false;
    bool is_of_this_boot = false;
    log::warn_on_failure("tell when the node booted", [&] {
      const std::chrono::nanoseconds written(root_.inspect(paths::current_config).modified_ns);
      // From the monotonic clock, since the other may have been wrong at boot.
      is_of_this_boot = std::chrono::system_clock::now().time_since_epoch() - written < machine_.services().uptime();
    });
    return is_of_this_boot;
  }

  std::vector<plan::Window> windows() override {
    std::vector<plan::Window> valid;
    log::warn_on_failure("follow the windows", [&] {
      auto windows = plan::load_settings_or_defaults(root_).windows;
      machine_.services().next_window(windows);
      valid = std::move(windows);
    });
    return valid;
  }

  void prepare_host(bool runs_etcd) override {
    log::warn_on_failure("protect the records", [&] {
      const auto lock = machine_.disk().lock(fsops::Lock::Mode::exclusive, std::nullopt);
      store::forget_replaced_pull_secrets(root_);
    });
    log::warn_on_failure("clear what provisioning left", [&] {
      const auto& first_boot = paths::encapsulated_config;
      if (root_.inspect(first_boot)) fsops::move(root_, first_boot, first_boot + ".bak");
      // It would go on enabling whatever the first config enabled.
      store::remove_unmanaged(root_, "/etc/systemd/system-preset/20-ignition.preset");
    });
    log::warn_on_failure("clean up after upstream's revert unit", [&] { os::clean_up_after_revert(root_); });
    log::warn_on_failure("pin the network interfaces' names", [&] {
      const auto current = store::load_current(root_);
      os::persist_nic_names(root_, current ? current->config->release : "");
    });
    if (runs_etcd && machine_.os() != nullptr) {
      log::warn_on_failure("set ostree's per-object fsync", [&] { machine_.os()->enable_per_object_fsync(); });
    }
  }

  void accept_boot(const std::string& node_name) override {
    if (machine_.os() == nullptr) return;
    log::warn_on_failure("remove the rollback deployment", [&] {
      metrics_.set_unsupported_packages(node_name, os::count_unsupported_packages(machine_.os()->deployments()));
      machine_.os()->drop_rollback();
    });
  }

 private:
  const host::Machine& machine_;
  const fsops::Root& root_;
  metrics::Metrics& metrics_;
};

plan::Config copy_on_disk(const fsops::Root& root, const std::string& name) {
  for (const auto& path : {paths::served_config, paths::current_config}) {
    try {
      // First boot records the config without its files.
      if (path == paths::current_config && is_new_node(root)) continue;
      const auto bytes = root.read(path);
      auto config = bytes ? plan::parse_config(*bytes, path) : nullptr;
      if (config && config->name == name) return config;
    } catch (const rendering::ConfigError& error) {
      log::warn(error.what());
    }
  }
  const auto kept = store::find_in_history(root, name);
  return kept ? kept->config : nullptr;
}

}  // namespace

std::unique_ptr<engine::Chores> make_chores(const host::Machine& machine, metrics::Metrics& metrics) {
  return std::make_unique<RealChores>(machine, metrics);
}

plan::Config config_named(const fsops::Root& root, const std::string& name, const std::optional<std::string>& bytes,
                          engine::Chores::Missing missing) {
  auto config = bytes ? plan::parse_config(*bytes, "MachineConfig " + name) : copy_on_disk(root, name);
  if (config) rendering::require_ignition(*config);
  if (config && !bytes) {
    log::warn(fmt::format("the cluster has no MachineConfig {}; using the copy in {}", name, config->source));
  }
  if (config || missing == engine::Chores::Missing::is_null) return config;
  const auto error = fmt::format(
      "missing MachineConfig {}: machineconfig.machineconfiguration.openshift.io {} not found, and the node has no "
      "copy",
      name, text::quoted(name));
  if (missing == engine::Chores::Missing::is_error || !is_new_node(root)) throw std::runtime_error(error);
  throw std::runtime_error(fmt::format(
      "bootstrap generated MC {} is not one that the cluster rendered: {}. Next: `mcd-agent diff` shows how "
      "the installer's config differs from the pool's",
      name, error));
}

bool is_new_node(const fsops::Root& root) { return root.exists(paths::initial_annotations); }

}  // namespace mcd::node
