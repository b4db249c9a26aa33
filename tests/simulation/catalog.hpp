#pragma once

#include <array>
#include <string>
#include <vector>

#include "daemon/plan/desired.hpp"
#include "daemon/plan/target.hpp"
#include "rendering/disruption.hpp"

// The configs of the simulation. Each has four paths, whose contents are numbers, and an OS.
namespace simulation {

using namespace mcd;

// Named after what a change to each needs.
enum Path { quiet, restarts, drains, reboots, path_count };
using Contents = std::array<int, path_count>;
// The way back follows the default disruption policy, so these are paths that it knows.
inline const std::array<std::string, path_count> path_names{"/etc/nmstate/openshift/quiet",
                                                            "/etc/iri-registry/restarts",
                                                            "/etc/containers/registries.d/drains", "/etc/reboots"};
// What no config puts at a path.
inline constexpr int edited = -1;

// The service does not start on this, at either of its paths.
inline constexpr int broken = 9;
// It starts on this, and then crashes again and again.
inline constexpr int crashing = 8;
// At the path that needs a reboot, a script whose effects outlast a soft one.
inline constexpr int sets_the_kernel_up = 1;
// These four are at the path that needs a reboot.
inline constexpr int kubelet_fails = 20;
inline constexpr int network_fails = 21;
inline constexpr int sshd_fails = 22;  // No config names that unit.
inline constexpr int job_fails = 23;

enum class OsFlaw {
  none,
  cannot_be_pulled,
  cannot_be_staged,
  is_not_finalized,
  boots_without_its_argument,
  breaks_the_service
};
enum class ConfigFlaw { none, unreconcilable, missing };

struct Spec {
  std::string name;
  Contents contents{};
  std::string os = "first";
  OsFlaw os_flaw = OsFlaw::none;
  ConfigFlaw flaw = ConfigFlaw::none;
  plan::Config config;
  plan::DesiredState entries;

  bool breaks_the_service() const { return contents[restarts] == broken || contents[drains] == broken; }
  bool fails_its_trial() const {
    return contents[restarts] == crashing || contents[reboots] >= kubelet_fails ||
           os_flaw == OsFlaw::breaks_the_service;
  }
  bool is_good() const {
    return os_flaw == OsFlaw::none && flaw == ConfigFlaw::none && !breaks_the_service() && !fails_its_trial();
  }
};

// The first is good.
const std::vector<Spec>& catalog();
const Spec& spec_named(const std::string& name);
OsFlaw flaw_of_os(const std::string& os);

const rendering::DisruptionPolicy& disruption_policy();

}  // namespace simulation
