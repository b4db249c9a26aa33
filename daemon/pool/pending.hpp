#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/diff/config_difference.hpp"
#include "daemon/pool/verdict.hpp"

// What a pool's config will do to the nodes that lack it.
namespace mcd::pool {

// For the nodes that are at one config.
struct Pending {
  std::string from;
  std::vector<std::string> nodes;
  std::string error;  // Why the rest is unknown.

  diff::ConfigDifference difference;
  bool changes_image = false;                                  // Of a layered pool, whatever its config does.
  std::map<std::string, std::vector<std::string>> sources;     // The MachineConfigs behind each path and field.
  std::vector<std::string> removed;                            // Those that the pool no longer has.
  std::optional<std::vector<rendering::Action>> for_upstream;  // Where some node runs that, and it does more.
  std::size_t drains = 0;                                      // In nodes.
  std::size_t reboots = 0;
};

// Reads the objects on demand. Each call throws std::runtime_error if it cannot.
struct Objects {
  std::function<const std::string&(const std::string& name)> machine_config;
  std::function<const rendering::DisruptionPolicy&()> policy;
};

std::vector<Pending> find_pending(const PoolVerdict& pool, const Objects& objects);

}  // namespace mcd::pool
