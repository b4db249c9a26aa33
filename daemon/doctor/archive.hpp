#pragma once

#include <string>
#include <vector>

namespace mcd::doctor {

struct Member {
  std::string name;
  std::string content;
};

// A gzipped tar of files with mode 0600, all in `directory`. A name has at most 99 bytes.
std::string make_archive(const std::string& directory, const std::vector<Member>& members);

}  // namespace mcd::doctor
