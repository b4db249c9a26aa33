#include "daemon/sources/openshift/readiness.hpp"

#include <cstdlib>
#include <ctime>

#include "daemon/kube/client.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/lifecycle/facts.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/node_view.hpp"

namespace mcd::openshift {
namespace {

using Standing = health::NodeReport::Standing;

kube::Reply read_once(kube::Client& client, std::string_view kind_path, const std::string& name) {
  std::optional<kube::Reply> reply;
  const auto transfer = client.start({.path = kube::object_path(kind_path, name), .timeout = std::chrono::seconds(10)},
                                     [&](kube::Reply answer) { reply = std::move(answer); });
  loop::wait([&] { return reply.has_value(); });
  return std::move(*reply);
}

// The kubelet stamps its Lease from this machine's own clock.
std::optional<health::Duration> age_of_lease(kube::Client& client, const std::string& name) {
  const auto reply = read_once(client, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", name);
  if (reply.error) return std::nullopt;
  const std::string written = kube::text_at(*kube::parse_object(reply.body), {"spec", "renewTime"});
  std::tm parts{};
  const char* fraction = ::strptime(written.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (fraction == nullptr) return std::nullopt;
  const std::chrono::duration<double> renewed(static_cast<double>(::timegm(&parts)) + std::strtod(fraction, nullptr));
  return std::chrono::floor<health::Duration>(std::chrono::system_clock::now().time_since_epoch() - renewed);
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
    const auto reply = read_once(client, nodes_path, name);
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

}  // namespace mcd::openshift
