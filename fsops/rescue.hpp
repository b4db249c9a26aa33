#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fsops/aside.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {

// Keeps the nodes that other programs changed behind a transaction's back, which its batch could not foresee.
class Rescue {
 public:
  // `directory` holds the journal, the store, and the caller's own records, which the caller may change at any time.
  Rescue(const Root& root, const std::string& directory) : root_(root), directory_(directory) {}

  // `what` goes between the path and "is kept at".
  void keep(const Place& place, std::string_view what) {
    if (is_within(place.path, directory_)) return;
    if (!aside_) aside_.emplace(root_, join(directory_, "edits"));
    notes.push_back((place.path + " ").append(what).append(" is kept at ").append(aside_->keep(place).location));
  }

  std::vector<std::string> notes;  // A sentence for each.

 private:
  const Root& root_;
  const std::string& directory_;
  std::optional<Aside> aside_;
};

}  // namespace mcd::fsops
