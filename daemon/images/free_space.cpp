#include "daemon/images/free_space.hpp"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::images {
namespace {

// By default the kubelet evicts pods below 15%, and it cannot win the room back from images that are pinned.
constexpr std::uint64_t reserved_percent = 16;
// There it first deletes the images that it may, and it does not do so earlier. Those may share layers and free less
// than their sizes say, so the pulls still keep clear of the 10% at which pods are evicted in any case.
constexpr std::uint64_t least_percent = 11;

}  // namespace

Space space_at(const fsops::Root& root, const std::string& directory) {
  fsops::Fd nearest;
  for (auto path = root.resolve(directory, fsops::Follow::all); !nearest; path = fsops::parent_of(path)) {
    nearest = root.open_physical_directory(path);
  }
  struct statvfs status {};
  fsops::must("inspect the file system of", directory, [&] { return ::fstatvfs(nearest.get(), &status); });
  return {status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize};
}

// The text leaves out what is free now, or each retry would be news for the cluster.
std::string lack_of_room(const Space& space, const std::string& directory) {
  const std::uint64_t reserve = space.total / 100 * reserved_percent;
  if (space.free + space.collectable >= reserve && space.free >= space.total / 100 * least_percent) return "";
  return fmt::format("the file system of {} has less than {}% ({} MiB) free, and the kubelet would soon evict pods",
                     directory, reserved_percent, reserve >> 20);
}

}  // namespace mcd::images
