#include "daemon/pool/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/kube/json.hpp"
#include "daemon/kube/list.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::pool {
namespace {

using Failure = kube::Error::Kind;
using Visit = std::function<void(const nlohmann::json&)>;

constexpr auto steps_path = "/apis/machineconfiguration.openshift.io/v1/machineconfignodes";
constexpr auto layering_path = "/apis/machineconfiguration.openshift.io/v1/machineosconfigs";

std::string explained(const kube::Error& error, const std::string& server) {
  const auto with = [&](std::string_view advice) { return fmt::format("{}; {}", error.what(), advice); };
  switch (error.kind()) {
    case Failure::unauthorized:
      return with(fmt::format("{} does not accept the credentials, so log in again with `oc login`", server));
    case Failure::forbidden:
      return with("this command must be able to list machineconfigpools and nodes, as the role cluster-reader can");
    case Failure::not_served:
      return fmt::format("{} has no MachineConfigPools; is the context an OpenShift cluster's?", server);
    case Failure::tls:
      return with("the kubeconfig's certificate-authority must be the one that signed the server's certificate");
    case Failure::network:
      return with("check the network, and the server of the kubeconfig's context");
    default:
      return error.what();
  }
}

// Returns whether the result is whole. A cluster that lacks the type has no such objects.
bool list_if_allowed(kube::Client& client, const char* collection, std::string_view loss, const Visit& visit) {
  try {
    kube::list_each(client, collection, visit);
  } catch (const kube::Error& error) {
    if (error.kind() == Failure::not_served) return true;
    log::warn(fmt::format("{}: {}", loss, error.what()));
    return false;
  }
  return true;
}

void expect_pool(const std::vector<PoolFacts>& pools, const std::string& wanted, const std::string& server) {
  if (pools.empty()) throw std::runtime_error(server + " has no MachineConfigPools");
  std::vector<std::string> names;
  names.reserve(pools.size());
  for (const auto& pool : pools) names.push_back(pool.view.name);
  if (wanted.empty() || std::ranges::find(names, wanted) != names.end()) return;
  throw std::runtime_error(
      fmt::format("{} has no pool {}; its pools are {}", server, text::quoted(wanted), text::joined(names, ", ")));
}

void read_release(kube::Client& client, ClusterFacts& facts) {
  list_if_allowed(client, "/apis/config.openshift.io/v1/clusterversions", "the cluster's release is unknown",
                  [&](const auto& version) { facts.release = release_facts(version); });
  list_if_allowed(client, "/apis/config.openshift.io/v1/clusteroperators", "the operator's state is unknown",
                  [&](const auto& each) {
                    if (kube::text_at(each, {"metadata", "name"}) == "machine-config")
                      facts.release.operator_conditions = conditions_of(each);
                  });
  std::map<std::string, std::set<std::string>> pods;
  const auto pods_path = fmt::format("/api/v1/namespaces/{}/pods", openshift::operator_namespace);
  list_if_allowed(client, pods_path.c_str(), "which daemon a node runs is less certain", [&](const auto& pod) {
    if (auto name = daemon_set_of(pod); !name.empty())
      pods[kube::text_at(pod, {"spec", "nodeName"})].insert(std::move(name));
  });
  for (auto& node : facts.nodes) node.pods = std::move(pods[node.name]);
  // The controller copies this to each config that it renders.
  list_if_allowed(client, "/apis/machineconfiguration.openshift.io/v1/controllerconfigs",
                  "the configs' release is unknown",
                  [&](const auto& config) { facts.release.rendered = fit_to_show(openshift::release_of(config)); });
}

}  // namespace

Objects objects_of(kube::Client& client) {
  const auto read = [&client](const openshift::Query& query) -> std::optional<std::string> {
    try {
      return client.call({.path = query.path});
    } catch (const kube::Error& error) {
      if (error.kind() == Failure::not_found || error.kind() == Failure::not_served) return std::nullopt;
      throw std::runtime_error(fmt::format("cannot {}: {}", query.task, error.what()));
    }
  };
  return {[read, known = std::map<std::string, std::string>()](const std::string& name) mutable -> const std::string& {
            if (known.contains(name)) return known.at(name);
            auto body = read(openshift::machine_config_query(name));
            if (!body) throw std::runtime_error("the cluster has no MachineConfig " + name);
            return known[name] = std::move(*body);
          },
          [read, known = std::optional<rendering::DisruptionPolicy>()]() mutable -> const rendering::DisruptionPolicy& {
            if (!known) known = openshift::disruption_policy_in(read(openshift::disruption_policy_query())).policy;
            return *known;
          }};
}

ClusterFacts read_pools(kube::Client& client, const std::string& server, const std::string& wanted) {
  ClusterFacts facts;
  try {
    kube::list_each(client, openshift::pools_path, [&](const auto& pool) { facts.pools.push_back(pool_facts(pool)); });
    expect_pool(facts.pools, wanted, server);
    kube::list_each(client, openshift::nodes_path, [&](const auto& node) { facts.nodes.push_back(node_facts(node)); });
  } catch (const kube::Error& error) {
    throw std::runtime_error(explained(error, server));
  }

  std::map<std::string, Conditions> steps;
  list_if_allowed(client, steps_path, "some times and the drains' errors are unknown", [&](const auto& node) {
    steps[kube::text_at(node, {"metadata", "name"})] = conditions_of(node);
  });
  for (auto& node : facts.nodes) node.steps = std::move(steps[node.name]);

  std::map<std::string, std::string> images;
  const auto note_image = [&](const auto& config) {
    images[kube::text_at(config, {"spec", "machineConfigPool", "name"})] =
        kube::text_at(config, {"status", "currentImagePullSpec"});
  };
  if (list_if_allowed(client, layering_path, "the images of layered pools are unknown", note_image)) {
    facts.images = std::move(images);
  }
  read_release(client, facts);
  return facts;
}

}  // namespace mcd::pool
