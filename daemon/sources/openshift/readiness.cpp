#include "daemon/sources/openshift/readiness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/kube/client.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/lifecycle/facts.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/node_view.hpp"

namespace mcd::openshift {
namespace {

using Standing = health::NodeReport::Standing;

kube::Reply read_once(kube::Client& client, const std::string& path) {
  std::optional<kube::Reply> reply;
  const auto transfer = client.start({.path = path, .timeout = std::chrono::seconds(10)},
                                     [&](kube::Reply answer) { reply = std::move(answer); });
  loop::wait([&] { return reply.has_value(); });
  return std::move(*reply);
}

// The kubelet stamps its Lease from this machine's own clock. Nothing, if it keeps none.
std::optional<health::Duration> age_of_lease(kube::Client& client, const std::string& name) {
  const auto reply =
      read_once(client, kube::object_path("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", name));
  if (reply.failed_with(kube::Error::Kind::not_found)) return std::nullopt;
  if (reply.error) throw kube::Error(*reply.error);
  const auto renewed = kube::time_at(*kube::parse_object(reply.body), {"spec", "renewTime"});
  if (!renewed) return std::nullopt;
  return std::chrono::floor<health::Duration>(std::chrono::system_clock::now().time_since_epoch() - *renewed);
}

health::NodeReport report_of(const kube::Error& error) {
  const bool is_refused = error.kind() == kube::Error::Kind::credentials ||
                          error.kind() == kube::Error::Kind::unauthorized ||
                          error.kind() == kube::Error::Kind::forbidden;
  return {is_refused ? Standing::refused : Standing::silent, error.what()};
}

}  // namespace

health::NodeReport ask_for_node(const fsops::Root& root, const std::string& name, const std::string& boot_id) {
  try {
    // A new connection each time, since an old one may outlive the network that it was made on.
    kube::Client client(kube::kubeconfig_source(root, std::string(kubelet_kubeconfig)));
    const auto reply = read_once(client, kube::object_path(nodes_path, name));
    if (reply.error) return report_of(*reply.error);
    const auto node = parse_node(*kube::parse_object(reply.body));
    const bool is_held = node.annotations.contains(lifecycle::hold_annotation);
    if (node.boot_id != boot_id) return {Standing::not_ready, "the kubelet has not reported from this boot", is_held};
    if (node.is_ready) return {Standing::ready, "", is_held, age_of_lease(client, name)};
    return {Standing::not_ready, node.ready_reason.empty() ? "the kubelet gives no reason" : node.ready_reason,
            is_held};
  } catch (const kube::Error& error) {
    return report_of(error);
  } catch (const std::runtime_error& error) {
    return {Standing::silent, error.what()};
  }
}

// A selector cannot say "or". An arbiter has a vote in etcd too.
health::SickPeers ask_for_peers(kube::Client& client, const std::string& name) {
  std::vector<std::string> sick;
  try {
    for (const char* role : {"master", "control-plane", "arbiter"}) {
      const auto reply =
          read_once(client, fmt::format("{}?labelSelector=node-role.kubernetes.io%2F{}", nodes_path, role));
      if (reply.error) return std::nullopt;
      const auto list = kube::parse_object(reply.body);
      for (const auto* node : kube::items_at(*list, {"items"})) {
        auto peer = kube::text_at(*node, {"metadata", "name"});
        if (peer != name && !parse_node(*node).is_ready && std::ranges::count(sick, peer) == 0)
          sick.push_back(std::move(peer));
      }
    }
  } catch (const kube::Error&) {
    return std::nullopt;
  }
  return sick;
}

}  // namespace mcd::openshift
