#include "fsops/node.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "fsops/error.hpp"

namespace mcd::fsops {
namespace {

Type type_of(mode_t mode) {
  if (S_ISREG(mode)) return Type::file;
  if (S_ISDIR(mode)) return Type::directory;
  return S_ISLNK(mode) ? Type::link : Type::special;
}

}  // namespace

std::string_view to_string(Type type) {
  constexpr std::array names{"absent", "file", "directory", "link", "special"};
  return names.at(static_cast<std::size_t>(type));
}

Metadata owned_by_us(std::uint32_t mode) { return {mode, ::geteuid(), ::getegid()}; }

bool is_unchanged(const Node& before, const Node& after) {
  return before.type == after.type && before.device == after.device && before.inode == after.inode &&
         before.size == after.size && before.modified_ns == after.modified_ns;
}

Node inspect_at(int directory, const std::string& name, std::string_view path) {
  struct statx status {};
  const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
  if (retry([&] { return ::statx(directory, name.c_str(), flags, STATX_BASIC_STATS | STATX_MNT_ID, &status); }) < 0) {
    if (errno == ENOENT || errno == ENOTDIR) return {};
    fail("inspect", path);
  }
  Node node{
      .type = type_of(status.stx_mode),
      .metadata = {status.stx_mode & 07777U, status.stx_uid, status.stx_gid},
      .size = status.stx_size,
      // Unsigned, so that a date past 2262 wraps.
      .modified_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(status.stx_mtime.tv_sec) * 1'000'000'000 +
                                               status.stx_mtime.tv_nsec),
      .device = makedev(status.stx_dev_major, status.stx_dev_minor),
      .inode = status.stx_ino,
      .mount = (status.stx_mask & STATX_MNT_ID) != 0 ? status.stx_mnt_id : 0,
      .link_count = status.stx_nlink,
      .immutable = (status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0,
  };
  if (node.type == Type::link) {
    std::array<char, PATH_MAX> target;
    const auto size = must("read the link", path,
                           [&] { return ::readlinkat(directory, name.c_str(), target.data(), target.size()); });
    node.target.assign(target.data(), size);
  }
  return node;
}

}  // namespace mcd::fsops
