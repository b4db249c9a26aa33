#include "daemon/secrets/of_node/secret_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "daemon/secrets/files.hpp"
#include "fsops/path.hpp"

namespace mcd::secrets {

bool is_secret_by_name_or_content(const plan::Entry& entry) {
  if (entry.type != fsops::Type::file || entry.hard_link) return false;
  return entry.role == plan::Role::ssh_keys || entry.role == plan::Role::account_file ||
         secrets::is_secret_file(entry.path, entry.text());
}

bool is_secret_by_itself(const plan::Entry& entry) {
  if (entry.type != fsops::Type::file || entry.hard_link) return false;
  return (entry.metadata.mode & S_IROTH) == 0 || is_secret_by_name_or_content(entry);
}

bool is_secret_in(const rendering::MachineConfig& config, const plan::Entry& entry) {
  if (entry.type != fsops::Type::file || entry.hard_link) return false;
  const auto closes_it = [&](const rendering::Directory& directory) {
    return (directory.mode.value_or(S_IXOTH) & S_IXOTH) == 0 && fsops::is_within(entry.path, directory.path);
  };
  // These homes are closed on every node, though no config need say so.
  const auto is_in = [&](const char* home) { return fsops::is_within(entry.path, home); };
  return is_in("/root") || is_in("/var/roothome") || is_in("/home") || is_in("/var/home") ||
         std::ranges::any_of(config.directories, closes_it) || is_secret_by_itself(entry);
}

}  // namespace mcd::secrets
