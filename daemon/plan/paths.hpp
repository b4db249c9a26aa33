#pragma once

#include <string>
#include <string_view>

namespace mcd::paths {

// Upstream's, in upstream's formats.
inline const std::string shared_directory = "/etc/machine-config-daemon";
inline const std::string current_config = shared_directory + "/currentconfig";
inline const std::string current_image = shared_directory + "/currentimage";
inline const std::string backups = shared_directory + "/orig";
inline const std::string stamps = shared_directory + "/noorig";
inline const std::string initial_annotations = shared_directory + "/node-annotations.json";
inline const std::string used_initial_annotations = shared_directory + "/node-annotation.json.bak";
inline const std::string force_file = "/run/machine-config-daemon-force";
inline const std::string encapsulated_config = "/etc/ignition-machine-config-encapsulated.json";
// The config that the machine-config server provisioned the node with.
inline const std::string served_config = "/etc/mcs-machine-config-content.json";
// Ignition leaves this on a machine that it has provisioned.
inline const std::string ignition_result = "/etc/.ignition-result.json";
// Only HyperShift's nodes have this. There upstream keeps no currentconfig up to date, so this one counts.
inline const std::string hosted_config = "/etc/mcd-currentconfig.json";

// The ledger describes /etc, so it lives there and follows it from one ostree deployment to the next.
inline const std::string ledger = shared_directory + "/mcd-agent-ledger.json";

inline const std::string own_directory = "/var/lib/mcd-agent";
inline const std::string lock = own_directory + "/lock";
inline const std::string daemon_lock = own_directory + "/daemon.lock";
inline const std::string programs_lock = own_directory + "/programs.lock";
inline const std::string kubelet_ca_pending = own_directory + "/kubelet-ca-owed";
inline const std::string history = own_directory + "/history";
inline const std::string edits = own_directory + "/edits";
inline const std::string writers = own_directory + "/writers.json";
inline const std::string written = own_directory + "/written.json";
inline const std::string reserve = own_directory + "/reserve";
inline const std::string programs = own_directory + "/bin";

inline const std::string settings = "/etc/mcd-agent/config.toml";
inline const std::string health_checks = "/etc/mcd-agent/health.d";
inline const std::string hooks = "/etc/mcd-agent/hooks.d";
inline constexpr const char* disruption_policy = "/etc/mcd-agent/disruption-policy.yaml";
inline const std::string kubelet_ca = "/etc/kubernetes/kubelet-ca.crt";
inline const std::string cloud_ca = "/etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem";
inline const std::string registry_cas = "/etc/docker/certs.d";

std::string backup_of(std::string_view path);
std::string stamp_of(std::string_view path);

// Rewritten from the ControllerConfig between updates, so never validated.
bool is_rotated(std::string_view path);
// The trust bundles that stay when they leave a cluster's config, because the cluster may still need them.
bool outlasts_config(std::string_view path);

}  // namespace mcd::paths
