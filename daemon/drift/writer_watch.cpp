#include "daemon/drift/writer_watch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/fanotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "daemon/runtime/log.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::drift {
namespace {

// These came with Linux 5.15 and 6.5, so EL9's headers may lack them.
constexpr unsigned report_pidfd = 0x80;
constexpr std::uint8_t pidfd_record = 4;
constexpr int handle_only_identifies = 0x200;

constexpr std::uint64_t marked_events =
    FAN_MODIFY | FAN_ATTRIB | FAN_CREATE | FAN_DELETE | FAN_MOVE | FAN_ONDIR | FAN_EVENT_ON_CHILD;

template <typename Value>
Value value_at(std::string_view bytes, std::size_t offset = 0) {
  Value value{};
  if (offset + sizeof(Value) <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof(Value));
  return value;
}

// As an event names a directory: the ID of its file system, and then its file handle. It is empty where there is none.
std::string handle_of(const fsops::Fd& directory) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> buffer{};
  auto* handle = reinterpret_cast<file_handle*>(buffer.data());
  struct statfs system {};
  if (::fstatfs(directory.get(), &system) != 0) return "";
  for (const int flags : {AT_EMPTY_PATH | handle_only_identifies, AT_EMPTY_PATH}) {
    int mount = 0;
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (::name_to_handle_at(directory.get(), "", handle, &mount, flags) != 0) continue;
    return std::string(reinterpret_cast<const char*>(&system.f_fsid), sizeof(system.f_fsid))
        .append(buffer.data(), sizeof(file_handle) + handle->handle_bytes);
  }
  return "";
}

// An event has the PID in this process's namespace, and a /proc of another would describe a stranger.
bool is_proc_ours() {
  std::array<char, 16> pid{};
  return ::readlink("/proc/self", pid.data(), pid.size() - 1) > 0 && std::to_string(::getpid()) == pid.data();
}

}  // namespace

struct WriterWatch::Event {
  std::uint64_t mask = 0;
  int pid = 0;
  bool is_gone = false;
  fsops::Fd pidfd;
  std::string handle;
  std::string name;  // "." for the directory itself.
};

WriterWatch::WriterWatch(const fsops::Root& root, const WatchedPaths& watched) : root_(root), watched_(watched) {
  std::string cause = "/proc is that of another PID namespace";
  if (is_proc_ours()) {
    constexpr unsigned flags = FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME;
    int group = ::fanotify_init(flags | report_pidfd, O_RDONLY);
    if (group < 0 && errno == EINVAL) group = ::fanotify_init(flags, O_RDONLY);
    if (group < 0) cause = std::strerror(errno);
    group_ = fsops::Fd(group);
  }
  if (!group_) log::warn(fmt::format("cannot use fanotify ({}), so drift has a time and no writer", cause));
}

void WriterWatch::cover() {
  if (!group_) return;
  const auto parents = watched_.parents();
  const auto mark = [&](const fsops::Fd& directory) {
    return ::fanotify_mark(group_.get(), FAN_MARK_ADD | FAN_MARK_ONLYDIR, marked_events, directory.get(), ".") == 0;
  };
  std::multimap<std::string, std::string> directories;
  blind_.clear();
  // A change to a directory's mode comes with its own handle, though it is its parent that is marked.
  auto wanted = watched_.directories;
  wanted.insert(parents.begin(), parents.end());
  for (const auto& path : wanted) {
    fsops::Fd directory;
    try {
      directory = root_.open_physical_directory(path);
    } catch (const fsops::Error& error) {
      // A directory can match the config and still be closed to root, as on NFS. That must not fail the validation.
      log::debug(error.what());
      blind_.insert(path);
    }
    if (!directory) continue;
    auto handle = handle_of(directory);
    if (handle.empty() || (parents.contains(path) && !mark(directory))) {
      blind_.insert(path);
    } else {
      directories.emplace(std::move(handle), path);
    }
  }
  const bool has_shrunk =
      std::ranges::any_of(directories_, [&](const auto& each) { return !directories.contains(each.first); });
  directories_ = std::move(directories);
  // A mark can be removed only by its path, and the directory may have moved.
  if (has_shrunk && ::fanotify_mark(group_.get(), FAN_MARK_FLUSH, 0, AT_FDCWD, nullptr) == 0) cover();
}

bool WriterWatch::sees(const std::string& physical) const {
  return group_ && !blind_.contains(fsops::parent_of(physical));
}

WriterWatch::Event WriterWatch::parse(std::string_view bytes) {
  const auto metadata = value_at<fanotify_event_metadata>(bytes);
  Event event{.mask = metadata.mask, .pid = metadata.pid};
  for (std::size_t offset = metadata.metadata_len; offset < bytes.size();) {
    const auto header = value_at<fanotify_event_info_header>(bytes, offset);
    if (header.len < sizeof(header)) break;
    const auto body = bytes.substr(offset + sizeof(header), header.len - sizeof(header));
    offset += header.len;
    if (header.info_type == pidfd_record) {
      event.pidfd = fsops::Fd(value_at<int>(body));
      event.is_gone = event.pidfd.get() == FAN_NOFD;
    } else if (header.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME) {
      event.handle = body.substr(0, sizeof(fsid_t) + sizeof(file_handle) + value_at<unsigned>(body, sizeof(fsid_t)));
      const auto name = body.substr(event.handle.size());
      event.name = name.substr(0, name.find('\0'));
    }
  }
  return event;
}

WriterWatch::News WriterWatch::read(bool is_prompt) {
  News news;
  // Each event brings a descriptor, so the buffer is small.
  std::array<char, 4096> buffer;
  // Bounded, so that a storm of events cannot keep the loop from its other work.
  for (int reads = 0; group_ && reads < 1024; ++reads) {
    const auto size = ::read(group_.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    for (std::string_view rest(buffer.data(), size); !rest.empty(); ++news.events) {
      const auto length = std::max<std::size_t>(value_at<fanotify_event_metadata>(rest).event_len, 1);
      take(parse(rest.substr(0, length)), is_prompt, news);
      rest.remove_prefix(std::min(length, rest.size()));
    }
  }
  return news;
}

void WriterWatch::take(const Event& event, bool is_prompt, News& news) {
  const auto has = [&](std::uint64_t bits) { return (event.mask & bits) != 0; };
  if (has(FAN_Q_OVERFLOW)) news.has_overflowed = true;
  if (event.pid == ::getpid()) return;
  const bool is_added = has(FAN_CREATE | FAN_MOVED_TO);
  const auto [first, last] = directories_.equal_range(event.handle);
  for (auto each = first; each != last; ++each) {
    const auto& directory = each->second;
    const bool is_itself = event.name == ".";
    if (is_itself ? !watched_.paths.contains(directory) : !watched_.includes(root_, directory, event.name, is_added)) {
      // `sed -i` and its like end just after they rename their new file into place, so it pays to look at them early.
      if (is_prompt && news.events == 0 && has(FAN_CREATE)) identity_of(event);
      continue;
    }
    news.writes.push_back({.path = is_itself ? directory : fsops::join(directory, event.name),
                           .is_added = is_added,
                           .is_removed = has(FAN_DELETE | FAN_MOVED_FROM),
                           .is_moved = has(FAN_MOVE),
                           .changes_content = has(FAN_MODIFY),
                           .changes_metadata = has(FAN_ATTRIB),
                           .identity = identity_of(event)});
    if (event.pid == 0) news.writes.back().unknown = plan::LastWrite::Unknown::outside;
  }
}

// One edit raises several events, and the process may be ending or gone by the last of them.
std::optional<Identity> WriterWatch::identity_of(const Event& event) {
  if (event.pid == 0) return std::nullopt;
  auto found = event.is_gone ? std::nullopt : identify(event.pid, event.pidfd.get());
  const auto now = std::chrono::steady_clock::now();
  const bool is_recent =
      recent_ && recent_->identity.writer.pid == event.pid && now - recent_->time < std::chrono::seconds(1);
  const bool is_ending = found && (found->writer.executable.empty() || found->writer.unit.empty());
  if (is_recent && (!found || (is_ending && found->writer.program == recent_->identity.writer.program))) {
    return recent_->identity;
  }
  if (found) recent_ = {*found, now};
  return found;
}

}  // namespace mcd::drift
