#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/openshift/pool_view.hpp"

// What the cluster's objects say of the pools and their nodes.
namespace mcd::pool {

// Seconds since 1970; unset when nothing records it.
using Moment = std::optional<std::int64_t>;

// Of those that are known.
Moment earliest(Moment a, Moment b);

struct Condition {
  std::string status;
  std::string message;
  Moment since;
};

struct Conditions {
  std::map<std::string, Condition> by_type;

  // Null unless the condition is there with that status.
  const Condition* find(const std::string& type, std::string_view status) const;
  Moment since(const std::string& type, std::string_view status) const;
};

// From managedFields. The time is that of the manager's last write to any field, so this one has stood at least as
// long.
struct Write {
  std::string manager;
  Moment time;
};

struct NodeFacts {
  std::string name;
  openshift::NodeView view;
  Moment created;
  Conditions conditions;
  Conditions steps;                     // Those of its MachineConfigNode.
  std::map<std::string, Write> writes;  // By annotation as the view names it, and "unschedulable".
  Moment cordoned;                      // From the taint.
  Moment last_change;                   // Heartbeats apart.
  std::set<std::string> pods;           // The DaemonSets of a managing daemon that have a pod there.

  Write write_of(const std::string& field) const;
};

// The names of the MachineConfigs that a pool's configs are rendered from.
struct PoolSources {
  std::vector<std::string> wanted;
  std::string reached_config;  // The last that every node had.
  std::vector<std::string> reached;
};

struct PoolFacts {
  openshift::PoolView view;
  PoolSources sources;
  std::string max_unavailable = "1";  // As written: a number or a percentage.
  bool max_unavailable_is_text = false;
  Conditions conditions;
  Moment created;
  Moment paused;
  Moment last_change;
};

// What cannot be read is left empty.
struct ReleaseFacts {
  std::string current;
  std::string desired;
  std::string rendered;                // That of the configs.
  std::vector<std::string> overrides;  // The names of the objects that the cluster-version operator leaves alone.
  Conditions operator_conditions;
};

struct ClusterFacts {
  std::vector<PoolFacts> pools;
  std::vector<NodeFacts> nodes;
  // The built image of each layered pool, empty before its first build. Unset when that could not be read.
  std::optional<std::map<std::string, std::string>> images;
  ReleaseFacts release;
};

PoolFacts pool_facts(const nlohmann::json& pool);
NodeFacts node_facts(const nlohmann::json& node);
ReleaseFacts release_facts(const nlohmann::json& cluster_version);
// The DaemonSet of a daemon's pod. Empty for any other pod, an observer's too.
std::string daemon_set_of(const nlohmann::json& pod);
Conditions conditions_of(const nlohmann::json& object);
// A message of the cluster's, made printable and short, and without what looks like a credential.
std::string fit_to_show(std::string_view message);

}  // namespace mcd::pool
