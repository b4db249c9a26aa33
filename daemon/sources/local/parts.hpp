#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

// Shares a repository's files out among its clusters, with no program run.
namespace mcd::local {

// What one cluster gets of one repository.
struct Part {
  const Repository::Reach* overlay = nullptr;
  std::vector<std::string> files;
  std::vector<fragments::Unread> unread;
};
using Parts = std::map<std::pair<std::string, bool>, Part>;  // By its key, and whether that is an overlay's.

// Of each side, in their order. Loose files are shared out in the same way on all of them.
std::vector<Parts> parts_of(const std::vector<const Repository*>& sides);

// All that could bear on what the part gives a node.
std::string content_of(const Repository& repository, const Part& part);
// The share of that which is in the repository, and the share which the overlay takes from elsewhere or may do to that.
std::string own_content_of(const Repository& repository, const Repository::Reach& overlay);
std::string outside_content_of(const Repository& repository, const Repository::Reach& overlay);

}  // namespace mcd::local
