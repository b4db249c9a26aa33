#pragma once

// The names that OpenShift gives a MachineConfig's type, labels and annotations.
namespace mcd::rendering {

inline constexpr const char* machine_config_api = "machineconfiguration.openshift.io/v1";
inline constexpr const char* role_label = "machineconfiguration.openshift.io/role";
inline constexpr const char* controller_version_annotation =
    "machineconfiguration.openshift.io/generated-by-controller-version";
inline constexpr const char* release_annotation = "machineconfiguration.openshift.io/release-image-version";

// The agent's own, on a stored config that means something else in Dialect::machine than releases up to 0.2 took it
// for.
inline constexpr const char* dialect_annotation = "mcd-agent/read-as";

}  // namespace mcd::rendering
