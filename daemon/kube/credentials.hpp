#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "fsops/root.hpp"

namespace mcd::kube {

// Where a server is, and how each side proves itself. Certificates and keys are PEM text.
struct Credentials {
  std::string server;  // https://host[:port][/prefix]
  std::string tls_server_name;
  std::string proxy_url;  // Empty leaves it to the proxy variables.
  std::string authority;  // Empty means the system's trust store.
  std::string certificate;
  std::string key;
  std::string token;
  bool operator==(const Credentials&) const = default;
};

// Reads the credentials as they are now. A failure throws, naming the file and the field.
using CredentialSource = std::function<Credentials()>;

// The current context. The path, and those inside the file, resolve in `root`, which must outlive the source.
CredentialSource kubeconfig_source(const fsops::Root& root, std::string path);

// A pod's token and CA, from `directory` in `pod`. The server is that of the host's own kubeconfig, which is reachable
// before the cluster network is, and failing that the one in the KUBERNETES_SERVICE_* variables.
CredentialSource in_cluster_source(const fsops::Root& pod, std::string directory, const fsops::Root& host);

inline constexpr std::string_view host_kubeconfig = "/etc/kubernetes/kubeconfig";

// The CA bundle of a kubeconfig's current context.
std::string authority_of(const fsops::Root& root, std::string_view path);
// The text of a kubeconfig with that bundle replaced.
std::string with_authority(const fsops::Root& root, std::string_view path, std::string_view authority);

}  // namespace mcd::kube
