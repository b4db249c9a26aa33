#pragma once

#include <string>

#include "fsops/root.hpp"

namespace mcd::fsops {

// An advisory lock on a file, which the kernel frees when its process dies.
class Lock {
 public:
  enum class Mode { shared, exclusive };

  // An exclusive lock makes the file, for its owner alone so that no other user can hold it. A shared one writes
  // nothing, and is always granted when the file is missing or closed to this user.
  Lock(const Root& root, const std::string& path, Mode mode);

  // False while another process is in the way.
  bool try_acquire();

 private:
  std::string path_;
  Mode mode_;
  Fd file_;
};

}  // namespace mcd::fsops
