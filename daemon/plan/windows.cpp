#include "daemon/plan/windows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::plan {
namespace {

// The C library takes a zone that it cannot read for UTC, and says nothing.
std::string variable_for(const fsops::Root& root, const std::string& zone) {
  if (zone == "UTC") return "UTC0";
  const auto path = "/usr/share/zoneinfo/" + zone;
  const bool is_file = root.inspect(path, fsops::Follow::all).type == fsops::Type::file;
  if (!is_file || !root.read(path).value_or("").starts_with("TZif")) {
    throw rendering::ConfigError(
        fmt::format("{}: the node has no time zone {} in /usr/share/zoneinfo; `timedatectl list-timezones` lists them",
                    paths::settings, text::quoted(zone)));
  }
  return ":" + fsops::absolute(root.outside_path(root.resolve(path, fsops::Follow::all)));
}

// The C library has one zone for the whole process.
class InZone {
 public:
  explicit InZone(const std::string& variable) {
    if (const char* own = std::getenv("TZ")) earlier_ = own;
    ::setenv("TZ", variable.c_str(), 1);
    ::tzset();
  }
  InZone(const InZone&) = delete;
  InZone& operator=(const InZone&) = delete;
  ~InZone() {
    earlier_ ? ::setenv("TZ", earlier_->c_str(), 1) : ::unsetenv("TZ");
    ::tzset();
  }

 private:
  std::optional<std::string> earlier_;
};

// Of a time that the clocks show twice, the first. One that they skip comes as much later as they jump.
std::time_t instant_of(const std::tm& wanted) {
  std::optional<std::time_t> first;
  std::time_t last = 0;
  for (const int is_summer : {0, 1}) {
    std::tm shown = wanted;
    shown.tm_isdst = is_summer;
    const std::time_t instant = std::mktime(&shown);
    last = std::max(last, instant);
    if (shown.tm_hour == wanted.tm_hour && shown.tm_min == wanted.tm_min)
      first = std::min(instant, first.value_or(instant));
  }
  return first.value_or(last);
}

// The first that has not ended. A window lasts a week at most.
std::int64_t opening_of(const Window& window, std::time_t now) {
  std::tm today{};
  ::localtime_r(&now, &today);
  for (int days = -8;; ++days) {
    std::tm day{.tm_min = static_cast<int>(window.start.count()),
                .tm_mday = today.tm_mday + days,
                .tm_mon = today.tm_mon,
                .tm_year = today.tm_year};
    ::timegm(&day);  // Only to carry the minutes and the days over, and to find the weekday.
    if (!window.days.test(day.tm_wday)) continue;
    if (const auto opening = instant_of(day); opening + window.length.count() > now) return opening;
  }
}

}  // namespace

std::optional<std::int64_t> closed_until(const fsops::Root& root, const std::vector<Window>& windows,
                                         std::int64_t now) {
  std::optional<std::int64_t> next;
  for (const Window& window : windows) {
    const InZone zone(variable_for(root, window.timezone));
    const auto opening = opening_of(window, now);
    next = std::min(opening, next.value_or(opening));
  }
  return next > now ? next : std::nullopt;
}

}  // namespace mcd::plan
