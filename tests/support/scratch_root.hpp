#pragma once

#include <boost/filesystem/operations.hpp>
#include <cstdlib>

#include "fsops/durable.hpp"
#include "tests/support/catch.hpp"

namespace mcd::testing {

// A temporary directory that serves as a node, for any user.
struct ScratchRoot {
  static std::string make_directory() {
    std::string path = (boost::filesystem::temp_directory_path() / "mcd-XXXXXX").string();
    REQUIRE(::mkdtemp(path.data()) != nullptr);
    return path;
  }

  ~ScratchRoot() {
    boost::system::error_code ignored;
    boost::filesystem::remove_all(root.path(), ignored);
  }

  void write(const std::string& path, std::string_view content) const {
    fsops::write_file(root, path, content, fsops::owned_by_us(0644));
  }

  fsops::Root root{make_directory()};
};

}  // namespace mcd::testing
