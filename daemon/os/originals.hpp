#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/os/system.hpp"
#include "fsops/root.hpp"

// A boot entry and an origin file do not say who put an argument or a package there. So the agent notes what the
// machine already has when a config first asks for it.
namespace mcd::os {

// It describes the deployments, so it is in /etc, which follows from one to the next.
inline constexpr const char* originals_file = "/etc/machine-config-daemon/mcd-agent-os-originals.json";

struct OriginalsRecord {
  Originals own;
  // Arguments that came with a new image. They count only once that image is booted.
  std::string image;
  std::vector<std::string> image_arguments;

  Originals on(const std::string& booted_image) const;
  // What it said of the arguments and packages of that transition gives way to the transition's originals.
  OriginalsRecord after(const Transition& transition) const;
  bool operator==(const OriginalsRecord&) const = default;
};

// `booted` is at the start of `transition`. A node that is `provisioning` may hold its first config's arguments and
// packages already. Pure.
Originals find_originals(const Transition& transition, const Deployment& booted, const Originals& recorded,
                         bool provisioning);

// Asks the system only if a config has arguments or packages. Those of `also_applied` count as the transition's `from`.
Originals originals_for(System& system, Transition transition, const rendering::OsSpec& also_applied = {});

// Empty for a node on which nothing was recorded.
OriginalsRecord load_originals(const fsops::Root& root);
// Writes only if that changes the record.
void change_originals(const fsops::Root& root, const std::function<OriginalsRecord(OriginalsRecord)>& change);

}  // namespace mcd::os
