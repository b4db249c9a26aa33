#pragma once

#include <map>
#include <string>

#include "daemon/drift/path_watch.hpp"

namespace mcd::tasks {

// The files that the ControllerConfig supplies. One that is deleted comes back. One that is edited stays so until the
// next `write`: that is how expired certificates are renewed by hand, while the daemon knows only the old ones. That
// `write` keeps a copy of it.
class CertificateFiles {
 public:
  using Contents = std::map<std::string, std::string>;  // By path.

  explicit CertificateFiles(const fsops::Root& host) : host_(host), watch_(host) {}

  // Writes those that differ, and from then on looks after these alone.
  void write(Contents contents);
  // A failure is logged, and tried again later.
  void restore_missing();

 private:
  void write_one(const std::string& path, const std::string& content) const;
  void watch();
  void pause(loop::Duration duration);

  const fsops::Root& host_;
  Contents contents_;
  drift::PathWatch watch_;
  bool must_look_ = false;
  bool is_pausing_ = false;
  loop::Source timer_;
};

}  // namespace mcd::tasks
