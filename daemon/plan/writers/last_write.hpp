#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace mcd::plan {

using WallTime = std::chrono::sys_time<std::chrono::nanoseconds>;

// A process that changed a path. A field is empty when the process had ended before that could be read. The command
// line is never among them, because it can hold a secret.
struct Writer {
  struct User {
    std::uint32_t id = 0;
    std::string name;
    bool operator==(const User&) const = default;
  };
  int pid = 0;
  std::string program;  // The name that the process gives itself, which for a script is the script's.
  std::string executable;
  std::string unit;
  std::optional<User> user;
  std::optional<User> login;  // Who logged in, which sudo does not change.
  bool operator==(const Writer&) const = default;
};

// When a path last changed, and who changed it.
struct LastWrite {
  enum class Unknown { unseen, unavailable, lost, exited, outside };
  struct Earlier {
    WallTime time;
    Writer writer;
    bool operator==(const Earlier&) const = default;
  };
  WallTime time;
  bool is_upper_bound = false;  // A missing path has no time of its own, so this is that of its directory.
  std::optional<bool> is_of_this_boot;
  std::optional<Writer> writer;
  Unknown unknown = Unknown::unseen;  // Why there is no writer.
  std::optional<Earlier> earlier;     // Without a writer, the last one that is known.
  bool operator==(const LastWrite&) const = default;
};

// RFC 3339 in UTC, to the second.
std::string timestamp(WallTime time);

// As in: changed at 2026-03-01T09:30:00Z, in this boot, by "vi" (unit a.service, user root, process 7)
std::string describe(const LastWrite& change);
// That in brackets and after a space, to follow a finding's message. It is empty without a change.
std::string change_note(const std::optional<LastWrite>& change, std::size_t limit = std::string::npos);

}  // namespace mcd::plan
