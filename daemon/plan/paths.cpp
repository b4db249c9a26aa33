#include "daemon/plan/paths.hpp"

#include <climits>

#include "daemon/secrets/pull_secrets.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"

namespace mcd::paths {
namespace {

std::string record_of(const std::string& directory, std::string_view path, std::string_view suffix) {
  auto name = fsops::name_of(path);
  if (name.size() + suffix.size() > NAME_MAX) name = rendering::sha256_hex(name);
  return (directory + fsops::join(fsops::parent_of(path), name)).append(suffix);
}

}  // namespace

std::string backup_of(std::string_view path) { return record_of(backups, path, ".mcdorig"); }
std::string stamp_of(std::string_view path) { return record_of(stamps, path, ".mcdnoorig"); }

bool is_rotated(std::string_view path) {
  return path == kubelet_ca || path == cloud_ca || path == secrets::internal_pull_secret;
}

bool outlasts_config(std::string_view path) {
  return path == kubelet_ca || path == cloud_ca ||
         path == "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt";
}

}  // namespace mcd::paths
