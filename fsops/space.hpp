#pragma once

#include <cstdint>
#include <string>

#include "fsops/root.hpp"

namespace mcd::fsops {

// What this process may still use of a file system. One with no limit has the largest number of each.
struct Space {
  std::uint64_t block_size = 0;
  std::uint64_t bytes = 0;
  std::uint64_t inodes = 0;
  bool is_read_only = false;
};

Space space_in(const Root& root, const std::string& physical_directory);

// A directory of files that only take up space, so that some can be had when the file system is full. Whatever filled
// it may take all that is freed, so the space is given up in portions.
class Reserve {
 public:
  // The root must outlive it.
  Reserve(const Root& root, std::string directory) : root_(root), directory_(std::move(directory)) {}

  // From now on each call of `draw` can provide that many bytes.
  void fill(std::uint64_t bytes) const;
  // Gives up a portion if the file system is short of space.
  void draw() const;
  void remove() const;

 private:
  const Root& root_;
  std::string directory_;
};

}  // namespace mcd::fsops
