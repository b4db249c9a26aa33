#pragma once

#include <memory>
#include <string>

#include "fsops/place.hpp"
#include "fsops/root.hpp"

struct selabel_handle;

namespace mcd::fsops {

// The SELinux file contexts of a root's own policy. Does nothing where that root has SELinux off.
class Labels {
 public:
  explicit Labels(const Root& root);

  // Gives a node, wherever it is now, the label that it must have at `final_path`.
  void apply(const Place& place, const std::string& final_path) const;

 private:
  std::unique_ptr<selabel_handle, void (*)(selabel_handle*)> handle_;
};

}  // namespace mcd::fsops
