#pragma once

#include <string>
#include <vector>

#include "daemon/pool/facts.hpp"

// Whether the nodes' daemons are ready for the release that the cluster is going to. Pure.
namespace mcd::pool {

// The nodes that run the same daemon.
struct Fleet {
  std::string daemon;          // "mcd-agent" or "machine-config-daemon". Empty when the cluster does not tell.
  std::string version;         // These two are the agent's, and empty for 0.2.0 and older, which do not say.
  std::string newest_release;  // That it knows.
  std::vector<std::string> nodes;
};

struct UpgradeObstacle {
  std::string cause;
  std::string summary;
  std::string next;
  std::vector<std::string> nodes;
};

struct Upgrade {
  std::string from;
  std::string to;  // The same as `from` unless an upgrade is under way or was asked about.
  std::vector<Fleet> fleets;
  std::vector<UpgradeObstacle> obstacles;
};

// `wanted` is a release to ask about, or empty for the one that the cluster is going to.
Upgrade judge_upgrade(const ClusterFacts& cluster, const std::string& wanted);

}  // namespace mcd::pool
