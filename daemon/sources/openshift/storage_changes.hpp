#pragma once

#include <map>
#include <string>
#include <vector>

namespace mcd::openshift {

struct StorageChange {
  std::string field_path;
  std::string diff;
  bool operator==(const StorageChange&) const = default;
};

// How disks, file systems, LUKS and RAID differ between two MachineConfig::provisioning, as
// status.irreconcilableChanges takes it. Where there are too many changes or a path is too long, it names the field
// above. No secret is in it.
std::vector<StorageChange> storage_changes(const std::map<std::string, std::string>& provisioned,
                                           const std::map<std::string, std::string>& current);

}  // namespace mcd::openshift
