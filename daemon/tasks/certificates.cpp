#include "daemon/tasks/certificates.hpp"

#include <fmt/core.h>

#include <array>
#include <climits>

#include "daemon/kube/json.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/written.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/store/unmanaged.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"
#include "rendering/error.hpp"

namespace mcd::tasks {
namespace {

const std::array<std::pair<const char*, std::string>, 3> paths_by_field = {{
    {"kubeAPIServerServingCAData", paths::kubelet_ca},
    {"cloudProviderCAData", paths::cloud_ca},
    {"internalRegistryPullSecret", secrets::internal_pull_secret},
}};
constexpr auto synced_version = "lastSyncedControllerConfigResourceVersion";
constexpr auto observed_rotation = "lastObservedServerCAAnnotation";

// ConfigMap keys, where these names come from, spell the colon before a port as "..".
std::optional<std::string> directory_for(std::string name) {
  for (auto at = name.find(".."); at != std::string::npos; at = name.find("..")) name.replace(at, 2, ":");
  const bool plain = !name.empty() && name != "." && name.size() <= NAME_MAX && name.find('/') == std::string::npos &&
                     text::printable(name) == name;
  return plain ? std::optional(name) : std::nullopt;
}

std::string bundle_in(const std::string& config_map) {
  const auto object = kube::parse_object(config_map);
  std::string value = kube::text_at(*object, {"binaryData", "ca-bundle.crt"});
  if (value.empty()) value = kube::text_at(*object, {"data", "ca-bundle.crt"});
  try {
    return rendering::decode_base64(value);
  } catch (const rendering::ConfigError&) {
    return value;  // Plain PEM.
  }
}

}  // namespace

Certificates::Certificates(openshift::Api& api, const fsops::Root& host, std::function<void()> restart_kubelet)
    : api_(api),
      host_(host),
      files_(host),
      server_ca_(host, std::move(restart_kubelet)),
      dirty_(server_ca_.due() != ServerCa::Due::nothing),
      writer_(api),
      watch_(api.reader(), "/apis/machineconfiguration.openshift.io/v1/controllerconfigs", "machine-config-controller",
             [this, &api](const nlohmann::json* config) {
               if (config != nullptr) api.set_release(openshift::release_of(*config));
               changed(config);
             }) {}

void Certificates::changed(const nlohmann::json* config) {
  wanted_.reset();
  if (config == nullptr) return;
  Wanted wanted{.resource_version = kube::text_at(*config, {"metadata", "resourceVersion"}),
                .rotate = kube::text_at(
                    *config, {"metadata", "annotations", "machineconfiguration.openshift.io/service-ca-rotate"})};
  const char* field = "";
  try {
    for (const auto& [name, path] : paths_by_field) {
      field = name;
      std::string& content = wanted.files[path] = rendering::decode_base64(kube::text_at(*config, {"spec", field}));
      if (!content.ends_with('\n')) content += '\n';
    }
    for (const char* name : {"imageRegistryBundleData", "imageRegistryBundleUserData"}) {
      field = name;
      for (const auto* bundle : kube::items_at(*config, {"spec", field})) {
        const std::string file = kube::text_at(*bundle, {"file"});
        if (const auto directory = directory_for(file)) {
          wanted.registries[*directory] = rendering::decode_base64(kube::text_at(*bundle, {"data"}));
        } else {
          log::warn(std::string("ControllerConfig: spec.") + field + ": skipping " +
                    text::quoted(text::truncated(file, NAME_MAX)) + ", which is not a registry's name");
        }
      }
    }
  } catch (const rendering::ConfigError& error) {
    return log::warn(std::string("ControllerConfig: spec.") + field + ": " + error.what() + "; nothing is written");
  }
  wanted_ = std::move(wanted);
  dirty_ = true;
  backing_off_ = false;
}

bool Certificates::has_work() const {
  const bool has_news = dirty_ || (is_unrecorded_ && !writer_.is_busy());
  return !backing_off_ && (has_news || (canary_ && api_.writer().failing_tls()));
}

bool Certificates::is_waiting_for_server() const { return writer_.is_busy() || (bundle_ && !bundle_->is_answered()); }

void Certificates::sync(const std::function<bool(const std::string&)>& config_uses) {
  dirty_ = is_unrecorded_ = backing_off_ = false;
  try {
    // Copies, since the watches go on while the kubelet restarts.
    const auto wanted = wanted_;
    const auto node = api_.node();
    if (wanted) {
      write_files(*wanted);
      sweep_registries(*wanted, config_uses);
    }
    const auto rotation = rotate_server_ca();
    if (!wanted || rotation == Rotation::reading) return;
    if (!node) return retry_later("the Node is not known yet");

    const bool is_rotated = rotation == Rotation::done;
    openshift::AnnotationPatch patch;
    if (node->annotation(synced_version) != wanted->resource_version) patch[synced_version] = wanted->resource_version;
    if (is_rotated && node->annotation(observed_rotation) != wanted->rotate) patch[observed_rotation] = wanted->rotate;
    is_unrecorded_ = !patch.empty();
    if (is_unrecorded_) writer_.offer(patch, "", [this, patch] { is_unrecorded_ = patch != offered_; });
    offered_ = patch;
    if (!is_rotated) return retry_later("ConfigMap kubeconfig-data has no ca-bundle.crt yet");
    backoff_.succeeded();
  } catch (const std::exception& error) {
    retry_later(error.what());
    throw;
  }
}

void Certificates::write_files(const Wanted& wanted) {
  auto contents = wanted.files;
  if (host_.inspect(paths::registry_cas, fsops::Follow::all).type == fsops::Type::directory) {
    for (const auto& [name, content] : wanted.registries) {
      contents[fsops::join(paths::registry_cas, name) + "/ca.crt"] = content;
    }
  }
  files_.write(std::move(contents));
}

// Upstream deletes each directory that the ControllerConfig does not list, and with it an administrator's client keys.
void Certificates::sweep_registries(const Wanted& wanted, const std::function<bool(const std::string&)>& config_uses) {
  const auto written = plan::load_written(host_);
  for (const std::string& name : host_.list(paths::registry_cas)) {
    const std::string directory = fsops::join(paths::registry_cas, name);
    const std::string path = directory + "/ca.crt";
    if (wanted.registries.contains(name) || !plan::is_as_written(host_, written, path)) continue;
    if (config_uses && config_uses(path)) continue;
    store::remove_unmanaged(host_, path);
    fsops::remove_empty_directory(host_, directory);
    log::info("removed " + path + ", which the ControllerConfig does not list");
  }
}

void Certificates::update_kubelet_if_due() {
  using Due = ServerCa::Due;
  const auto due = server_ca_.due();
  if (due == Due::now || (due == Due::when_needed && api_.writer().failing_tls())) server_ca_.update_kubelet();
  if (server_ca_.due() == Due::nothing) {
    canary_.reset();
  } else if (!canary_) {
    // The kubelet is cut off until this watch finds the new CA in use, and its Node stays Ready for under a minute.
    const auto ignore = [](const nlohmann::json*) {};
    canary_.emplace(api_.writer(), openshift::nodes_path, api_.node_name(), ignore, kube::urgent_watch_renewal);
  }
}

Certificates::Rotation Certificates::rotate_server_ca() {
  update_kubelet_if_due();  // First, since the read below may need the new CA.
  const auto& node = api_.node();
  if (!wanted_ || wanted_->rotate != "true" || !node || node->annotation(observed_rotation) == "true") {
    bundle_.reset();
    return Rotation::done;
  }
  if (!bundle_) {
    bundle_ =
        api_.start({fmt::format("/api/v1/namespaces/{}/configmaps/kubeconfig-data", openshift::operator_namespace),
                    "read the API server's new CA bundle"},
                   [this] { dirty_ = dirty_ || bundle_->is_answered(); });
  }
  if (!bundle_->is_answered()) return Rotation::reading;
  const auto config_map = std::exchange(bundle_, nullptr)->body();
  const std::string bundle = config_map ? bundle_in(*config_map) : "";
  if (bundle.empty()) return Rotation::no_bundle;
  server_ca_.adopt(bundle);
  update_kubelet_if_due();
  return Rotation::done;
}

void Certificates::retry_later(const std::string& why) {
  dirty_ = true;
  backing_off_ = true;
  retry_ = loop::Source::after(backoff_.failed(kube::Error(kube::Error::Kind::server, why)),
                               [this] { backing_off_ = false; });
}

}  // namespace mcd::tasks
