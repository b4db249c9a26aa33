#include "daemon/store/trail.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/store/history.hpp"
#include "fsops/aside.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::store {
namespace {

constexpr const char* trail_name = "trail";
// The room above the shares is for appending, so that the file is seldom rewritten.
constexpr std::size_t max_trail_bytes = (trail_shares + 1) * max_bytes_in_a_share;

void entry_fields(plan::Fields& io, TrailEntry& entry) {
  using Need = plan::Fields::Need;
  const auto word = [&](const char* name, auto value, Need need = Need::required) {
    return io.stored(name, std::string(to_string(value)), need);
  };
  entry.time = io.stored("time", static_cast<std::uint32_t>(entry.time));
  entry.kind = kind_named(word("kind", entry.kind)).value();
  entry.outcome = outcome_named(word("outcome", entry.outcome)).value();
  entry.by.role = role_named(word("by", entry.by.role, Need::optional)).value_or(Actor::Role::unknown);
  const auto sparse = [&](const char* name, auto& value) { io(name, value, Need::sparse); };
  sparse("command", entry.by.command);
  sparse("user", entry.by.user);
  sparse("bootId", entry.boot_id);
  sparse("fromConfig", entry.from.config);
  sparse("fromImage", entry.from.image);
  sparse("config", entry.to.config);
  sparse("image", entry.to.image);
  sparse("reason", entry.reason);
  sparse("gist", entry.gist);
  sparse("paths", entry.paths);
  sparse("pathCount", entry.path_count);
  sparse("actions", entry.actions);
  sparse("editSets", entry.edit_sets);
  sparse("newConfig", entry.is_new_config);
  sparse("history", entry.history);
  entry.count = std::max<std::uint64_t>(io.stored("count", entry.count > 1 ? entry.count : 0, Need::sparse), 1);
  if (entry.count > 1) entry.first_time = io.stored("firstTime", static_cast<std::uint32_t>(entry.first_time));
  if (entry.count == 1) entry.first_time = entry.time;
}

std::string encode_entry(const TrailEntry& entry) { return plan::encode_record(entry, entry_fields); }

StoredTrail decode_trail(std::string_view bytes) {
  StoredTrail trail;
  while (!bytes.empty()) {
    auto line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(bytes.size(), line.size() + 1));
    // A power cut can leave zeros where an entry was, right up to the next one.
    const auto zeros_end = line.rfind('\0') + 1;
    line.remove_prefix(zeros_end);
    try {
      trail.entries.push_back(plan::decode_record(line, trail_name, entry_fields));
      if (zeros_end > 0) ++trail.unreadable_lines;
    } catch (const plan::DamagedRecord&) {
      ++trail.unreadable_lines;
    }
  }
  trail.entries =
      condensed(std::move(trail.entries), [](const TrailEntry& entry) { return encode_entry(entry).size(); });
  return trail;
}

// The update's lock would not do, since drift and refusals are recorded while another agent holds that.
fsops::Fd open_and_lock_trail(const fsops::Fd& directory) {
  using namespace std::chrono_literals;
  const auto path = trail_path();
  // This wait does not turn the event loop, since a stop request must not unwind an update from here.
  for (auto waited = 0ms; waited < 2s; waited += 5ms) {
    constexpr int flags = O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    fsops::Fd file(fsops::must("open", path, [&] { return ::openat(directory.get(), trail_name, flags, 0600); }));
    const auto opened = fsops::inspect_at(file.get(), "", path);
    if (opened.type != fsops::Type::file) throw fsops::Error(path + " is not a regular file");
    if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      // The last holder may have replaced the file.
      if (fsops::inspect_at(directory.get(), trail_name, path).inode == opened.inode) return file;
    } else if (errno != EWOULDBLOCK) {
      fsops::fail("lock", path);
    }
    std::this_thread::sleep_for(5ms);
  }
  throw fsops::Error("another process holds the lock on " + path);
}

// An append is not flushed, so that no update waits for it. Only a rewrite is, since that puts the old entries at
// stake.
void append_to_trail(const fsops::Root& root, std::string line) {
  const auto path = trail_path();
  // A refusal leaves a node that the agent has never changed as it is.
  const auto directory = root.open_physical_directory(root.resolve(paths::own_directory, fsops::Follow::all));
  if (!directory) return;
  const auto file = open_and_lock_trail(directory);
  const auto size = fsops::inspect_at(file.get(), "", path).size;
  // A torn entry must not run into this one.
  char last = '\n';
  if (size > 0) fsops::must("read", path, [&] { return ::pread(file.get(), &last, 1, static_cast<off_t>(size) - 1); });
  if (last != '\n') line.insert(0, "\n");
  if (size + line.size() <= max_trail_bytes) return fsops::write_all(file.get(), path, line);

  // Only another program can have made the file larger than its limit.
  const auto start = static_cast<off_t>(size - std::min<std::uint64_t>(size, max_trail_bytes));
  fsops::must("read", path, [&] { return ::lseek(file.get(), start, SEEK_SET); });
  std::string kept;
  for (const auto& entry : decode_trail(fsops::read_all(file.get(), path, max_trail_bytes) + line).entries) {
    kept += encode_entry(entry);
  }
  fsops::write_file_beside_others(root, path, kept, fsops::owned_by_us(0600));
}

class DiskTrail final : public Trail {
 public:
  DiskTrail(const fsops::Root& root, std::function<std::string()> ask_for_boot, Actor actor)
      : root_(root), ask_for_boot_(std::move(ask_for_boot)), actor_(std::move(actor)) {}

  void record(TrailEntry entry) override {
    if (actor_.role == Actor::Role::unknown) return;
    log::warn_on_failure("add to the trail", [&] {
      entry.boot_id = boot_id(entry.boot_id);
      if (entry.boot_id.empty() && is_being_built()) return;
      entry = completed(std::move(entry));
      auto lines = details_of(entry);
      lines.insert(lines.begin(), headline_of(entry));
      log::send_trail_entry(root_, to_string(entry.kind), text::joined(lines, "; "), is_failure(entry));
      append_to_trail(root_, encode_entry(entry));
    });
  }

 private:
  // Two builds of one image must give the same bytes, and an entry has a time and a user.
  bool is_being_built() const { return std::getenv("SOURCE_DATE_EPOCH") != nullptr || plan::is_os_image(root_); }

  // To ask takes a call to systemd, which may be the very thing that has failed.
  const std::string& boot_id(const std::string& given) {
    try {
      if (!given.empty()) boot_id_ = given;
      if (boot_id_.empty()) boot_id_ = ask_for_boot_();
    } catch (const std::runtime_error& error) {
      log::debug(error.what());
    }
    return boot_id_;
  }

  TrailEntry completed(TrailEntry entry) const {
    entry.by = actor_;
    entry.time = entry.first_time = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
    // A rollback is an apply of the previous config, and a refusal may have no plan, so the command tells which it is.
    using Ending = TrailEntry::Outcome;
    // A failure that names only one config may be that of an earlier update.
    const bool is_failed_commit = entry.outcome == Ending::failed && !entry.from.config.empty();
    const bool is_the_commands =
        entry.outcome == Ending::refused || entry.outcome == Ending::committed || is_failed_commit;
    if (entry.kind == TrailEntry::Kind::apply && is_the_commands)
      entry.kind = kind_named(actor_.command).value_or(entry.kind);
    if (entry.outcome == Ending::committed) {
      for (const auto& name : root_.list(paths::history))
        entry.history = std::max(entry.history, fsops::sequence_number(name));
    }
    return cut_to_size(std::move(entry), secrets::fit_to_publish);
  }

  const fsops::Root& root_;
  std::function<std::string()> ask_for_boot_;
  Actor actor_;
  std::string boot_id_;
};

// Every command that changes a node runs as root, so the one who became root says more.
std::string invoking_user() {
  if (const char* name = std::getenv("SUDO_USER"); name != nullptr && *name != '\0') return name;
  const fsops::Fd login(::open("/proc/self/loginuid", O_RDONLY | O_CLOEXEC));
  std::array<char, 16> digits{};
  const bool is_read = login && ::read(login.get(), digits.data(), digits.size() - 1) > 0;
  auto id = is_read ? static_cast<uid_t>(std::strtoul(digits.data(), nullptr, 10)) : ::getuid();
  if (id == static_cast<uid_t>(-1)) id = ::getuid();
  if (id == 0) return "root";
  const auto* account = ::getpwuid(id);
  return account != nullptr ? account->pw_name : fmt::format("user {}", id);
}

}  // namespace

Actor local_command(std::string command) { return {Actor::Role::command, std::move(command), invoking_user()}; }

std::unique_ptr<Trail> make_disk_trail(const fsops::Root& root, std::function<std::string()> ask_for_boot,
                                       Actor actor) {
  return std::make_unique<DiskTrail>(root, std::move(ask_for_boot), std::move(actor));
}

std::string trail_path() { return fsops::join(paths::own_directory, trail_name); }

StoredTrail read_trail(const fsops::Root& root) { return decode_trail(root.read(trail_path()).value_or("")); }

}  // namespace mcd::store
