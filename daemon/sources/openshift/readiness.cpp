#include "daemon/sources/openshift/readiness.hpp"

#include "daemon/kube/client.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/node_view.hpp"

namespace mcd::openshift {

using Standing = health::NodeReport::Standing;

health::NodeReport ask_for_node(const fsops::Root& root, const std::string& name, const std::string& boot_id) {
  try {
    // A new connection each time, since an old one may outlive the network that it was made on.
    kube::Client client(kube::kubeconfig_source(root, std::string(kubelet_kubeconfig)));
    std::optional<kube::Reply> reply;
    const auto transfer =
        client.start({.path = kube::object_path(nodes_path, name), .timeout = std::chrono::seconds(10)},
                     [&](kube::Reply answer) { reply = std::move(answer); });
    loop::wait([&] { return reply.has_value(); });
    if (reply->error) return {Standing::silent, reply->error->what()};
    const auto node = parse_node(*kube::parse_object(reply->body));
    if (node.boot_id != boot_id) return {Standing::not_ready, "the kubelet has not reported from this boot"};
    if (node.is_ready) return {Standing::ready};
    return {Standing::not_ready, node.ready_reason.empty() ? "the kubelet gives no reason" : node.ready_reason};
  } catch (const std::runtime_error& error) {
    return {Standing::silent, error.what()};
  }
}

}  // namespace mcd::openshift
