#include "daemon/plan/windows.hpp"

#include <ctime>

#include "daemon/plan/settings.hpp"
#include "daemon/runtime/text.hpp"
#include "tests/support/catch.hpp"

namespace mcd::plan {
namespace {

// By this machine's time zones. Both times are in UTC, and the answer is "open" while a window is.
std::string wait_at(const char* time, const std::string& windows) {
  std::tm now{};
  REQUIRE(::strptime(time, "%F %R", &now) != nullptr);
  const auto until = closed_until(fsops::Root("/"), parse_settings(windows, "config.toml").windows, ::timegm(&now));
  return until ? text::timestamp(*until) : "open";
}

std::string window(const std::string& start, const std::string& length, const std::string& more = "") {
  return "[[window]]\nstart = '" + start + "'\nlength = '" + length + "'\n" + more + "\n";
}

TEST_CASE("a window opens on its days, and lasts into the next") {
  const auto weekend = window("23:30", "4h", "days = ['Sat', 'sunday']\ntimezone = 'Europe/Paris'");
  CHECK(wait_at("2027-01-01 12:00", weekend) == "2027-01-02T22:30:00Z");
  CHECK(wait_at("2027-01-02 22:29", weekend) == "2027-01-02T22:30:00Z");
  CHECK(wait_at("2027-01-02 22:30", weekend) == "open");
  CHECK(wait_at("2027-01-03 02:30", weekend) == "2027-01-03T22:30:00Z");
  CHECK(wait_at("2027-01-04 02:29", weekend) == "open");
  CHECK(wait_at("2027-01-04 02:30", weekend) == "2027-01-09T22:30:00Z");
  CHECK(wait_at("2027-07-01 12:00", weekend) == "2027-07-03T21:30:00Z");
}

TEST_CASE("the day is that of the window's zone, and the nearest window counts") {
  const auto auckland = window("1:00", "1h", "days = ['Mon']\ntimezone = 'Pacific/Auckland'");
  CHECK(wait_at("2027-01-01 12:00", auckland) == "2027-01-03T12:00:00Z");
  CHECK(wait_at("2027-01-01 12:00", auckland + window("18:00", "1m")) == "2027-01-01T18:00:00Z");
  CHECK(wait_at("2027-01-03 12:30", auckland + window("18:00", "1m")) == "open");
  CHECK(wait_at("2027-01-07 23:59", window("00:00", "7d", "days = ['Fri']")) == "open");
  CHECK(wait_at("2027-01-01 12:00", "") == "open");
}

TEST_CASE("a start that summer time skips comes an hour later, and one that it repeats comes once") {
  const auto paris = window("02:30", "45m", "timezone = 'Europe/Paris'");
  CHECK(wait_at("2027-03-27 12:00", paris) == "2027-03-28T01:30:00Z");
  CHECK(wait_at("2027-03-28 12:00", paris) == "2027-03-29T00:30:00Z");
  CHECK(wait_at("2027-10-30 12:00", paris) == "2027-10-31T00:30:00Z");
  CHECK(wait_at("2027-10-31 01:40", paris) == "2027-11-01T01:30:00Z");
  // There, winter time is the exception.
  CHECK(wait_at("2027-03-27 12:00", window("01:30", "1h", "timezone = 'Europe/Dublin'")) == "2027-03-28T01:30:00Z");
}

TEST_CASE("a window's length is the time that passes, also when the clocks change in it") {
  const auto night = window("23:30", "4h", "days = ['Sat']\ntimezone = 'Europe/Paris'");
  CHECK(wait_at("2027-03-28 02:29", night) == "open");
  CHECK(wait_at("2027-03-28 02:30", night) != "open");
  CHECK(wait_at("2027-10-31 01:29", night) == "open");
  CHECK(wait_at("2027-10-31 01:30", night) != "open");
}

TEST_CASE("a window that is not quite right is refused, with its line") {
  const auto [text, cause] = GENERATE(table<std::string, const char*>({
      {window("24:00", "1h"), "line 2: start must be"},
      {window("1:5", "1h"), "line 2: start must be"},
      {window("23:30:00", "1h"), "line 2: start must be"},
      {window("23:30", "8d"), "line 3: length must be from"},
      {window("23:30", "4"), "line 3: length must be"},
      {window("23:30", "4h", "days = []"), "line 4: days must be"},
      {window("23:30", "4h", "days = ['Sat-Sun']"), "line 4: days must be"},
      {window("23:30", "4h", "time-zone = 'Europe/Paris'"), R"(line 4: "time-zone" is no key of a window)"},
      {window("23:30", "4h", "timezone = '../../etc/shadow'"), "line 4: timezone must be"},
      {window("23:30", "4h", "timezone = 'Europe/Pariss'"), R"(no time zone "Europe/Pariss")"},
      {window("23:30", "4h", "timezone = 'Europe'"), R"(no time zone "Europe")"},
      {"[[window]]\nstart = '23:30'", "line 1: a window needs a start and a length"},
      {"[window]\nstart = '23:30'", "line 1: each window needs its own heading"},
  }));
  CHECK_THROWS_WITH(wait_at("2027-01-01 12:00", text), Catch::Contains(cause));
}

}  // namespace
}  // namespace mcd::plan
