#include "fsops/space.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"

namespace mcd::fsops {
namespace {

constexpr int portions = 6;

void resize(const Place& place, std::uint64_t bytes) {
  const Fd file(must("open", place.path, [&] {
    return ::openat(place.directory, place.name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  }));
  must("resize", place.path, [&] {
    return bytes == 0 ? ::ftruncate(file.get(), 0) : ::fallocate(file.get(), 0, 0, static_cast<off_t>(bytes));
  });
}

}  // namespace

Space space_in(const Root& root, const std::string& physical_directory) {
  const Fd directory = root.open_physical_directory(physical_directory);
  struct statvfs status {};
  must("inspect the file system of", physical_directory, [&] { return ::fstatvfs(directory.get(), &status); });
  // Root may use the reserved blocks, except for those that ext4 keeps for itself and counts as free all the same.
  constexpr std::uint64_t most_kept_by_ext4 = 4096;
  std::uint64_t free = status.f_bavail;
  if (::geteuid() == 0 && status.f_bfree > free + most_kept_by_ext4) free = status.f_bfree - most_kept_by_ext4;
  const std::uint64_t block = std::max<std::uint64_t>(status.f_frsize, 512);
  return {block, status.f_blocks == 0 ? UINT64_MAX : free * block, status.f_files == 0 ? UINT64_MAX : status.f_ffree,
          (status.f_flag & ST_RDONLY) != 0};
}

// A portion is twice the need, so that one small write does not call for the next.
void Reserve::fill(std::uint64_t bytes) const {
  make_directories(root_, directory_);
  const Fd directory = root_.open_physical_directory(root_.resolve(directory_));
  try {
    for (int portion = 0; portion < portions; ++portion) {
      resize({directory.get(), std::to_string(portion), directory_}, 2 * bytes);
    }
  } catch (const Error&) {
    remove();
    throw;
  }
}

void Reserve::draw() const {
  const auto names = root_.list(directory_);
  if (names.empty()) return;
  const auto physical = root_.resolve(directory_);
  const Fd directory = root_.open_physical_directory(physical);
  const Place last{directory.get(), names.back(), join(directory_, names.back())};
  if (space_in(root_, physical).bytes >= last.inspect().size / 2 && last.inspect().size > 0) return;
  resize(last, 0);  // XFS frees the blocks of a deleted file only later.
  remove_node(last);
}

void Reserve::remove() const {
  if (root_.inspect(directory_)) remove_tree(root_, directory_);
}

}  // namespace mcd::fsops
