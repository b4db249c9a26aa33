#include "daemon/plan/writers/change_record.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <ctime>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "systemd/manager.hpp"

namespace mcd::plan {
namespace {

using nlohmann::json;

constexpr std::array<std::string_view, 5> unknown_names{"unseen", "unavailable", "lost", "exited", "outside"};

// A damaged or foreign disk can hold a time that nanoseconds cannot count.
std::chrono::nanoseconds length_of(const timespec& time) {
  constexpr std::int64_t last_second = 9'000'000'000;
  return std::chrono::seconds(std::clamp<std::int64_t>(time.tv_sec, 0, last_second)) +
         std::chrono::nanoseconds(time.tv_nsec);
}

void time_field(Fields& io, WallTime& time) {
  time = WallTime(std::chrono::nanoseconds(io.stored("timeNs", time.time_since_epoch().count())));
}

void writer_fields(Fields& io, Writer& writer) {
  constexpr auto nullable = Fields::Need::nullable;
  const auto user_fields = [&](const char* id_field, const char* name_field, std::optional<Writer::User>& user) {
    const auto id = io.stored(id_field, user ? std::optional(user->id) : std::nullopt, nullable);
    const auto name = io.stored(name_field, user ? user->name : "", nullable);
    if (id) user = {*id, name};
  };
  io("pid", writer.pid);
  io("program", writer.program);
  io("executable", writer.executable, nullable);
  io("unit", writer.unit, nullable);
  user_fields("uid", "user", writer.user);
  user_fields("loginUid", "loginUser", writer.login);
}

json writer_json(const Writer& writer) { return Fields::write(writer, writer_fields); }

void earlier_fields(Fields& io, LastWrite::Earlier& earlier) {
  time_field(io, earlier.time);
  io.object("writer", earlier.writer, writer_fields);
}

void write_fields(Fields& io, LastWrite& write) {
  time_field(io, write.time);
  io("upperBound", write.is_upper_bound);
  io.object("writer", write.writer, writer_fields);
  if (!write.writer) write.unknown = io.named("unknown", write.unknown, unknown_names);
  io.object("earlier", write.earlier, earlier_fields);
}

void path_fields(Fields& io, std::pair<std::string, PathChanges>& path) {
  auto& changes = path.second;
  auto& state = changes.state ? *changes.state : changes.state.emplace();
  io("path", path.first);
  io("inode", state.inode);
  time_field(io, state.time);
  io.object("content", changes.content, write_fields);
  io.object("metadata", changes.metadata, write_fields);
}

void record_fields(Fields& io, ChangeRecord& record) {
  std::vector<std::pair<std::string, PathChanges>> paths(record.begin(), record.end());
  io.list("paths", paths, path_fields);
  record = {paths.begin(), paths.end()};
}

// Only a root that systemd runs has a boot. The bus is not asked, so that a systemd that hangs holds nothing up.
std::optional<WallTime> start_of_boot(const fsops::Root& root) {
  try {
    if (!systemd::Manager::is_running(root)) return std::nullopt;
    return process_start(root.read("/proc/1/stat").value_or(""));
  } catch (const fsops::Error&) {
    return std::nullopt;
  }
}

}  // namespace

PathState state_of(const fsops::Root& root, const std::string& physical) {
  for (auto path = physical;; path = fsops::parent_of(path)) {
    const fsops::Fd directory = root.open_physical_directory(fsops::parent_of(path));
    if (!directory) continue;
    struct stat status {};
    const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
    if (::fstatat(directory.get(), fsops::name_of(path).c_str(), &status, flags) == 0) {
      return {path == physical ? status.st_ino : 0, WallTime(length_of(status.st_ctim))};
    }
    if (errno != ENOENT || path == "/") fsops::fail("inspect", path);
  }
}

void supersede(LastWrite& last, LastWrite next) {
  if (!next.writer) next.earlier = last.writer ? LastWrite::Earlier{last.time, *last.writer} : last.earlier;
  last = std::move(next);
}

void PathChanges::catch_up(const PathState& now, LastWrite::Unknown why) {
  if (state && state->is_same_as(now)) return;
  state = now;
  for (LastWrite* each : {&content, &metadata}) {
    supersede(*each, {.time = now.time, .is_upper_bound = now.inode == 0, .unknown = why});
  }
}

const LastWrite& PathChanges::behind(const Finding& finding) const {
  return finding.kind == "mode" || finding.kind == "owner" || finding.kind == "label" ? metadata : content;
}

ChangeRecord load_change_record(const fsops::Root& root, std::vector<std::string>& warnings) {
  const auto warn = [&](const std::string& cause) {
    warnings.push_back(fmt::format("the writers that the daemon recorded are not shown: {}", cause));
  };
  try {
    return load_record(root, paths::writers, record_fields).value_or(ChangeRecord());
  } catch (const DamagedRecord& record) {
    warn(record.problem());
  } catch (const fsops::Error& error) {
    warn(error.what());
  }
  return {};
}

std::string encode_change_record(const ChangeRecord& record) { return encode_record(record, record_fields); }

void date_findings(const fsops::Root& root, ChangeRecord& record, std::vector<Finding>& findings) {
  const auto boot = start_of_boot(root);
  for (auto& finding : findings) {
    if (finding.physical.empty()) continue;
    auto& changes = record[finding.physical];
    changes.catch_up(state_of(root, finding.physical), LastWrite::Unknown::unseen);
    finding.change = changes.behind(finding);
    if (boot) finding.change->is_of_this_boot = is_since(*finding.change, *boot, std::chrono::system_clock::now());
  }
}

std::optional<WallTime> process_start(std::string_view stat) {
  // The second field is the name, which may hold spaces and brackets. The start is the twentieth field after it.
  constexpr std::size_t start_field = 20;
  const auto fields = text::split(stat.substr(std::min(stat.rfind(')'), stat.size())), ' ');
  if (fields.size() <= start_field) return std::nullopt;
  const auto& digits = fields[start_field];
  std::uint64_t ticks = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), ticks).ec != std::errc()) return std::nullopt;
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const auto ticks_a_second = static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  if (ticks / ticks_a_second > static_cast<std::uint64_t>(uptime.tv_sec)) return std::nullopt;
  const std::chrono::milliseconds started(ticks * 1000 / ticks_a_second);
  return std::chrono::system_clock::now() - length_of(uptime) + started;
}

std::optional<bool> is_since(const LastWrite& change, WallTime boot, WallTime now) {
  if (change.time < boot) return false;
  // A time in the future shows that the clock has been set back since.
  if (change.is_upper_bound || change.time > now) return std::nullopt;
  return true;
}

void add_change_json(json& finding, const std::optional<LastWrite>& change) {
  if (!change) return;
  for (const char* name : {"thisBoot", "writer"}) finding[name] = nullptr;
  finding["changed"] = timestamp(change->time);
  if (change->is_upper_bound) finding["changedIsUpperBound"] = true;
  if (change->is_of_this_boot) finding["thisBoot"] = *change->is_of_this_boot;
  if (change->writer) finding["writer"] = writer_json(*change->writer);
  if (!change->writer) finding["writerUnknown"] = unknown_names.at(static_cast<std::size_t>(change->unknown));
  if (change->earlier) {
    finding["earlier"]["changed"] = timestamp(change->earlier->time);
    finding["earlier"]["writer"] = writer_json(change->earlier->writer);
  }
}

}  // namespace mcd::plan
