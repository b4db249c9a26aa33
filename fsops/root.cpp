#include "fsops/root.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>

#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {
namespace {

constexpr int max_links = 40;

// Empty when `name` is missing or is anything but a directory, a link to one included.
Fd enter(int directory, const std::string& name, std::string_view path, int access) {
  Fd fd(retry([&] { return ::openat(directory, name.c_str(), access | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }));
  if (!fd && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) fail("open the directory", path);
  return fd;
}

// In one call, for the usual path with no link on it; empty when it is missing. Unset when only a walk can tell: there
// is a link or "..", something is wrong that needs a name, or the kernel has no openat2. The walk must see each link,
// to judge who could have made it.
std::optional<Fd> open_directly(int root, std::string_view path, int access) {
  if (path.find("..") != std::string_view::npos) return std::nullopt;
  const auto relative = "./" + std::string(path);
  open_how how{.flags = static_cast<std::uint64_t>(access | O_DIRECTORY | O_CLOEXEC),
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  Fd fd(static_cast<int>(::syscall(SYS_openat2, root, relative.c_str(), &how, sizeof how)));
  if (!fd && errno != ENOENT && errno != ENOTDIR) return std::nullopt;
  return fd;
}

Fd descend(int root, std::string_view path, int access) {
  if (auto direct = open_directly(root, path, access)) return std::move(*direct);
  auto names = components_of(path);
  if (names.empty()) names.emplace_back(".");
  Fd current;
  for (const auto& name : names) {
    if (name == "..") fail("open the directory", path, EINVAL);
    current = enter(current ? current.get() : root, name, path, &name == &names.back() ? access : O_PATH);
    if (!current) break;
  }
  return current;
}

}  // namespace

struct Root::Walk {
  std::string path = "/";
  std::vector<Fd> directories;  // For the last components of `path`; empty where that is no directory.

  // -1 beneath something that is no directory.
  int innermost(int root) const { return directories.empty() ? root : directories.back().get(); }
  // Steps back out of the last component, and returns its name.
  std::string leave() {
    if (directories.empty()) return ".";
    auto name = name_of(path);
    path = parent_of(path);
    directories.pop_back();
    return name;
  }
};

Root::Root(std::string path) : path_(std::move(path)) {
  fd_ = Fd(must("open the root", path_, [&] { return ::open(path_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC); }));
  owner_ = inspect_at(fd(), "", path_).metadata.uid;
}

bool Root::trusts(const Node& node) const {
  const auto uid = node.metadata.uid;
  return uid == 0 || uid == owner_ || uid == ::geteuid();
}

// Not RESOLVE_IN_ROOT: the walk must see each link to judge who could have made it, and must name paths that do not
// exist yet. ".." goes back to a descriptor already held, so no rename can lead out of the root.
Root::Walk Root::walk(std::string_view path, Follow follow,
                      const std::function<bool(const std::string&)>& ignore) const {
  auto pending = components_of(path);
  Walk walk;
  if (pending.size() > 1 && pending.back() != "..") {
    for (std::size_t i = 0; i + 1 < pending.size(); ++i) walk.path.append(i == 0 ? "" : "/").append(pending[i]);
    auto parent = open_directly(fd(), walk.path, O_PATH);
    // A link at the end may lead back up, through directories that this has not opened.
    if (parent &&
        (!*parent || follow == Follow::parents || inspect_at(parent->get(), pending.back(), path).type != Type::link)) {
      walk.directories.push_back(std::move(*parent));
      pending.erase(pending.begin(), pending.end() - 1);
    } else {
      walk = Walk();
    }
  }
  std::reverse(pending.begin(), pending.end());
  for (int links = 0; !pending.empty();) {
    const auto name = std::move(pending.back());
    pending.pop_back();
    if (name == "..") {
      walk.leave();
      continue;
    }
    const int directory = walk.innermost(fd());
    auto here = join(walk.path, name);
    const bool look = directory >= 0 && (!pending.empty() || follow == Follow::all);
    Fd entered = look ? enter(directory, name, here, O_PATH) : Fd();
    const Node node = look && !entered ? inspect_at(directory, name, here) : Node();
    if (node.type != Type::link || (ignore && ignore(here))) {
      walk.path = std::move(here);
      walk.directories.push_back(std::move(entered));
      continue;
    }

    const Node parent = inspect_at(directory, "", walk.path);
    if (!trusts(parent) || ((parent.metadata.mode & 0022U) != 0 && !trusts(node))) {
      const auto uid = (trusts(parent) ? node : parent).metadata.uid;
      throw Error(fmt::format("cannot reach {}: {} is a symbolic link that user {} controls, so it is not followed",
                              path, here, uid),
                  ELOOP);
    }
    if (++links > max_links) fail("resolve", path, ELOOP);
    // This link was made after the shortcut above looked.
    if (walk.directories.size() != components_of(walk.path).size()) fail("resolve", path, EAGAIN);
    if (node.target.starts_with('/')) walk = Walk();
    const auto target = components_of(node.target);
    pending.insert(pending.end(), target.rbegin(), target.rend());
  }
  return walk;
}

std::string Root::resolve(std::string_view path, Follow follow,
                          const std::function<bool(const std::string&)>& ignore) const {
  return walk(path, follow, ignore).path;
}

Node Root::inspect(std::string_view path, Follow follow) const {
  auto found = walk(path, follow, {});
  const auto name = found.leave();
  const int directory = found.innermost(fd());
  return directory < 0 ? Node() : inspect_at(directory, name, path);
}

std::optional<std::string> Root::read(std::string_view path, std::size_t limit) const {
  auto found = walk(path, Follow::all, {});
  const auto name = found.leave();
  const int directory = found.innermost(fd());
  const Fd file = directory < 0 ? Fd() : open_file_at(directory, name, path);
  if (!file) return std::nullopt;
  return read_all(file.get(), path, limit);
}

std::vector<std::string> Root::list(std::string_view directory) const {
  const auto found = walk(directory, Follow::all, {});
  if (found.innermost(fd()) < 0) return {};
  return list_at(found.innermost(fd()), directory);
}

std::string Root::outside_path(std::string_view path) const {
  return join(path_, resolve(path, Follow::all).substr(1));
}

Fd Root::open_physical_directory(std::string_view path) const { return descend(fd(), path, O_RDONLY); }

Node Root::inspect_physical(std::string_view path) const {
  const Fd parent = descend(fd(), parent_of(path), O_PATH);
  return parent ? inspect_at(parent.get(), name_of(path), path) : Node();
}

Fd open_file_at(int directory, const std::string& name, std::string_view path) {
  return open_file_at(directory, name, path, inspect_at(directory, name, path));
}

Fd open_file_at(int directory, const std::string& name, std::string_view path, const Node& inspected) {
  // Looking first keeps a device from being opened at all; looking again closes the gap.
  const auto is_file = [&](const Node& node) {
    if (node && node.type != Type::file) {
      throw Error(fmt::format("cannot read {}: it is not a regular file", path), EINVAL);
    }
    return static_cast<bool>(node);
  };
  if (!is_file(inspected)) return {};
  const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Fd file(retry([&] { return ::openat(directory, name.c_str(), flags); }));
  if (!file && errno != ENOENT) fail("read", path);
  if (file) is_file(inspect_at(file.get(), "", path));
  return file;
}

std::vector<std::string> list_at(int directory, std::string_view path) {
  const Fd fd(must("list", path, [&] { return ::openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 32768> buffer;
  while (const auto size = must("list", path, [&] { return ::getdents64(fd.get(), buffer.data(), buffer.size()); })) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      offset += entry->d_reclen;
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool is_closed_to_others(const Root& root, const std::string& physical) {
  std::string path = "/";
  // From the top, so that nothing is looked up inside a directory that may be closed to this process too.
  for (const auto& name : components_of(physical)) {
    path = join(path, name);
    const auto node = root.inspect_physical(path);
    if (node.type != Type::directory) return node.type == Type::file && (node.metadata.mode & S_IROTH) == 0;
    if ((node.metadata.mode & S_IXOTH) == 0) return true;
  }
  return false;
}

std::string absolute(const std::string& path) {
  // Boost takes "//mnt" for a host's name, and asks for the working directory even when it has no use for it.
  return path.starts_with('/') ? path : boost::filesystem::absolute(path).string();
}

}  // namespace mcd::fsops
