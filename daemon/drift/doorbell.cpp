#include "daemon/drift/doorbell.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "fsops/path.hpp"

namespace mcd::drift {
namespace {

// All of root's programs share one allowance of watches.
constexpr std::size_t most_watches = 1000;

}  // namespace

void Doorbell::arm(const WatchedPaths& watched) {
  if (std::exchange(is_armed_, true)) return;
  if (!inotify_) {
    inotify_ = fsops::Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (!inotify_) return;
    source_ = loop::Source::on_ready(inotify_.get(), EPOLLIN, [this](std::uint32_t) {
      std::array<char, 4096> events;
      if (::read(inotify_.get(), events.data(), events.size()) > 0) ring_();
    });
  }

  std::set<int> watches;
  const auto parents = watched.parents();
  auto paths = watched.paths;
  paths.insert(parents.begin(), parents.end());
  for (const auto& path : paths) {
    if (watches.size() == most_watches) break;
    const fsops::Fd parent = path.ends_with('/') ? fsops::Fd() : root_.open_physical_directory(fsops::parent_of(path));
    if (!parent) continue;
    // A directory would also report the writes to its entries. To remove or replace a file changes its link count,
    // which is an attribute.
    const bool is_directory = parents.contains(path) || watched.directories.contains(path);
    const std::uint32_t events = IN_DONT_FOLLOW | IN_MOVE_SELF | (is_directory ? 0 : IN_MODIFY | IN_ATTRIB);
    const auto by_descriptor = fmt::format("/proc/self/fd/{}/{}", parent.get(), fsops::name_of(path));
    if (const int id = ::inotify_add_watch(inotify_.get(), by_descriptor.c_str(), events); id >= 0) watches.insert(id);
  }
  for (const int id : watches_) {
    if (!watches.contains(id)) ::inotify_rm_watch(inotify_.get(), id);
  }
  watches_ = std::move(watches);
}

}  // namespace mcd::drift
