#include "fsops/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {

Lock::Lock(const Root& root, const std::string& path, Mode mode) : path_(root.resolve(path)), mode_(mode) {
  const bool create = mode == Mode::exclusive && !root.inspect_physical(path_);
  if (create) make_closed_directory(root, parent_of(path_));
  Fd directory;
  try {
    directory = root.open_physical_directory(parent_of(path_));
  } catch (const Error& error) {
    if (mode == Mode::exclusive || error.code() != EACCES) throw;
  }
  if (!directory && mode == Mode::shared) return;
  const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (create ? O_CREAT : 0);
  const auto name = name_of(path_);
  file_ = Fd(retry([&] { return ::openat(directory.get(), name.c_str(), flags, 0600); }));
  if (!file_ && (mode == Mode::exclusive || (errno != ENOENT && errno != EACCES))) fail("open the lock", path_);
}

bool Lock::try_acquire() {
  const int operation = (mode_ == Mode::shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  if (!file_ || retry([&] { return ::flock(file_.get(), operation); }) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock", path_);
  return false;
}

}  // namespace mcd::fsops
