#pragma once

#include <cstdint>
#include <string>

#include "fsops/root.hpp"

namespace mcd::images {

// In bytes, as the kubelet counts them.
struct Space {
  std::uint64_t free = 0;
  std::uint64_t total = 0;
  std::uint64_t collectable = 0;  // In images that are neither pinned nor used.
};

// Of the file system that holds that directory, or would hold it.
Space space_at(const fsops::Root& root, const std::string& directory);

// Empty when there is room to pull.
std::string lack_of_room(const Space& space, const std::string& directory);

}  // namespace mcd::images
