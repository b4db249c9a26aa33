#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/pull_queue.hpp"
#include "daemon/images/releases.hpp"
#include "daemon/sources/openshift/storage_changes.hpp"

// What the background tasks have found, and how a MachineConfigNode's status shows it. All of it is pure.
namespace mcd::openshift {

struct PinReport {
  std::string name;
  long generation = 0;  // 0 for a set that could not be read.
  bool is_of_primary_pool = true;
  // The set is older than this process, so what the status says of it stands until the node has been looked at.
  bool is_inherited = false;
  images::SetProgress progress;
  bool operator==(const PinReport&) const = default;
};

// What is unset is not known, and stays as the status has it.
struct TaskReports {
  std::optional<std::vector<PinReport>> pins;
  std::optional<images::Releases> releases;
  std::optional<std::vector<StorageChange>> storage;
};

// Brings `conditions` and `pinnedImageSets` in line, which are written by apply. Returns whether it changed anything.
// A set that was made again takes two writes.
bool apply_reports(nlohmann::json& status, const TaskReports& reports, std::int64_t now);

// A server-side apply could not remove the release images and storage changes that upstream wrote, and the drain
// controller's next apply would remove ours. So they go in this merge patch of the status, which is null when nothing
// differs. Storage counts only `with_storage`.
nlohmann::json patch_for_reports(const nlohmann::json& status, const TaskReports& reports, bool with_storage,
                                 std::int64_t now);

}  // namespace mcd::openshift
