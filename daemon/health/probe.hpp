#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/host/machine.hpp"
#include "daemon/plan/settings.hpp"

namespace mcd::health {

using Duration = std::chrono::milliseconds;

struct NodeReport {
  enum class Standing { silent, refused, not_ready, ready };  // Ready means from this boot.
  Standing standing = Standing::silent;
  std::string cause;
  bool is_held = false;
  std::optional<Duration> lease_age;  // Since the kubelet last renewed it.
};

// The other nodes of the control plane that are not Ready. Unset when that cannot be read.
using SickPeers = std::optional<std::vector<std::string>>;

struct ProgramFailure {
  std::string summary;  // Names the program, and stays the same while that fails in the same way.
  std::string output;   // Its last lines, scrubbed, in the form of a summary's continuation. May be empty.
};

// What a judge asks of the node besides its Services.
class Probe {
 public:
  virtual ~Probe() = default;

  // Two judges may watch one trial, and take turns so that no check runs twice at once. Null while it is the other's.
  virtual std::shared_ptr<void> take_turn() = 0;
  virtual plan::HealthPolicy policy() = 0;
  virtual systemd::SystemState system_state() = 0;
  // These three wait at safe points. `run_checks` stops at the first check that fails.
  virtual NodeReport node(const std::string& name) = 0;
  virtual SickPeers sick_peers(const std::string& name) = 0;
  virtual std::optional<ProgramFailure> run_checks(Duration limit) = 0;
  // Those of these failed units that failed only as someone stopped them.
  virtual std::set<std::string> stopped_among(const std::set<std::string>& units) = 0;
  // In the form of ProgramFailure::output.
  virtual std::string journal_of(const std::string& unit) = 0;
};

// Takes the secrets of the node and of its configs out of a program's output. `incoming` is one more, or null.
using Scrub = std::function<std::string(const std::string& output, const plan::Config& incoming)>;

// These need code from the folders above this one, so the caller supplies them.
struct Outside {
  std::function<NodeReport(const std::string& name, const std::string& boot_id)> ask_for_node;
  Scrub scrub;
  // Only the daemon has this, since a kubelet may read no Node but its own.
  std::function<SickPeers(const std::string& name)> ask_for_peers;
};

// The machine must outlive it.
std::unique_ptr<Probe> make_probe(const host::Machine& machine, Outside outside);

}  // namespace mcd::health
