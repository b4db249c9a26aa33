#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fsops/root.hpp"

// What `systemctl enable`, `disable` and `preset` would do, as links, without running it or writing anything.
namespace mcd::systemd {

inline constexpr const char* config_directory = "/etc/systemd/system";

// A path as it will be after the update, in place of what the disk holds now.
struct PendingNode {
  fsops::Type type = fsops::Type::absent;
  std::string data;  // A file's content, or a link's target.
};
using Overlay = std::map<std::string, PendingNode>;

PendingNode pending_copy_of(const fsops::Root& root, const std::string& path);
// The files and links that the root has there, at any depth.
void add_files_beneath(const fsops::Root& root, const std::string& directory, Overlay& overlay);

struct InstallRequest {
  enum class Verb { enable, disable, preset };
  std::string unit;
  Verb verb = Verb::enable;
  // The unit's text changed: also drop links to it that its [Install] section no longer asks for.
  bool drop_stale_links = false;
};

struct InstallLink {
  std::string unit;  // The requested unit that this link is due to, also through Also=.
  // Unset: the link exists and must go. For a wanted link that is already there in a form that systemd accepts, such
  // as a relative one, this is its present target.
  std::optional<std::string> target;
  bool operator==(const InstallLink&) const = default;
};

struct InstallState {
  std::map<std::string, InstallLink> links;  // By path; wanted links are listed whether or not they exist yet.
  std::vector<std::string> warnings;         // Requests that were skipped, and why.
  std::set<std::string> missing;             // The requested units that have no unit file.
  // The names that were looked up or linked. A unit file with any other name has no bearing on `links`.
  std::set<std::string> consulted;
};

// An explicit enable or disable wins over Also= and over presets. A path in the overlay is never listed.
InstallState plan_install(const fsops::Root& root, const Overlay& overlay, const std::vector<InstallRequest>& requests);

}  // namespace mcd::systemd
