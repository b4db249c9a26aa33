#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>

#include "daemon/plan/target.hpp"
#include "rendering/disruption.hpp"

namespace mcd::plan {

// Whose update it is. The daemon's follow upstream's rules, and only it may drain for them.
enum class Initiator { command, daemon };
enum class Reboot { if_needed, always };
// What a plan does with a pull secret or a private key that it would add to an OS image.
enum class ImageSecrets { refuse, build_in };
// What a repair does with a path that a newer OS image has changed, and that it does not name.
enum class ImageChanges { revert, spare };

// Why a config is compared with the node.
namespace intent {

struct Validate {};
// Everything that it takes to bring the node to the config.
struct Apply {
  Initiator by = Initiator::command;
  rendering::DisruptionPolicy policy;
  std::optional<TrialTerms> trial;
  Reboot reboot = Reboot::if_needed;
  ImageSecrets secrets = ImageSecrets::refuse;
};
// Only these paths of the current config change, and those beneath them, whatever the drift policy says.
struct Repair {
  std::set<std::string> paths{"/"};
  ImageChanges image_changes = ImageChanges::revert;
};
// The node holds the config already, and only has to record it.
struct Adopt {};
// As an adoption that also does the rest of someone else's update: the OS, and with a policy the actions too.
struct Finish {
  Config from;  // Null when it is not known.
  std::optional<rendering::DisruptionPolicy> policy;
};
// As upstream's --once-from: nothing is given up, and a config that is current stays so.
struct Add {
  Reboot reboot = Reboot::if_needed;
};
// As an addition that becomes the current config, and whose every change needs a reboot.
struct FirstBoot {};
// To the config that a failed update started from. The node has lived with it, so its flaws only warn.
struct GoBack {
  Initiator by = Initiator::command;
};

}  // namespace intent

using Intent = std::variant<intent::Validate, intent::Apply, intent::Repair, intent::Adopt, intent::Finish, intent::Add,
                            intent::FirstBoot, intent::GoBack>;

}  // namespace mcd::plan
