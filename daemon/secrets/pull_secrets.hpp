#pragma once

namespace mcd::secrets {

inline constexpr const char* kubelet_pull_secret = "/var/lib/kubelet/config.json";
// It includes the kubelet's.
inline constexpr const char* internal_pull_secret = "/etc/mco/internal-registry-pull-secret.json";

}  // namespace mcd::secrets
