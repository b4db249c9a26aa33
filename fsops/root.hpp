#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fsops/fd.hpp"
#include "fsops/node.hpp"

namespace mcd::fsops {

enum class Follow { parents, all };

// A directory that stands for "/". Absolute links and ".." resolve inside it, and a link that an unprivileged user
// could have planted is never followed. A *physical* path is one with no link among its parents.
//
// A missing path is an ordinary answer. Any other failure, such as a denied read, throws Error.
class Root {
 public:
  static constexpr std::size_t default_read_limit = std::size_t{256} << 20;

  explicit Root(std::string path);

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }

  // The physical form of a path, which need not exist. Links for which `ignore` is true count as missing.
  std::string resolve(std::string_view path, Follow follow = Follow::parents,
                      const std::function<bool(const std::string&)>& ignore = {}) const;
  Node inspect(std::string_view path, Follow follow = Follow::parents) const;
  bool exists(std::string_view path) const { return static_cast<bool>(inspect(path, Follow::all)); }
  // The bytes of a regular file, following links.
  std::optional<std::string> read(std::string_view path, std::size_t limit = default_read_limit) const;
  // Sorted names; none when there is no such directory.
  std::vector<std::string> list(std::string_view directory) const;
  // How this process spells the path, for libraries that take no descriptor.
  std::string outside_path(std::string_view path) const;

  // These two follow no link at all. The descriptor is empty when the path is missing, or a link is in the way.
  Fd open_physical_directory(std::string_view path) const;
  Node inspect_physical(std::string_view path) const;

 private:
  struct Walk;
  Walk walk(std::string_view path, Follow follow, const std::function<bool(const std::string&)>& ignore) const;
  bool trusts(const Node& node) const;

  std::string path_;
  Fd fd_;
  std::uint32_t owner_ = 0;
};

// Opens a regular file without following a link, and without waiting on a FIFO. Empty when it is missing.
Fd open_file_at(int directory, const std::string& name, std::string_view path);
// The same, for a caller that has only just inspected the name.
Fd open_file_at(int directory, const std::string& name, std::string_view path, const Node& inspected);
std::vector<std::string> list_at(int directory, std::string_view path);

// Whether other users are kept from a physical path, by its own mode or by that of a directory above it.
bool is_closed_to_others(const Root& root, const std::string& physical);

// A path outside any root, as seen from the working directory. Links and ".." stay as they are.
std::string absolute(const std::string& path);

}  // namespace mcd::fsops
