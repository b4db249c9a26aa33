#include "daemon/tasks/release_duty.hpp"

#include "tests/support/catch.hpp"

namespace mcd::openshift {
namespace {

TEST_CASE("the registry's storage is cleared only when every sign agrees") {
  tasks::ReleaseFacts facts{.is_wanted = false, .is_watch_current = true, .is_port_closed = true};
  CHECK(tasks::release_duty(facts) == tasks::ReleaseDuty::clear);
  auto expected = tasks::ReleaseDuty::wait;
  SECTION("the server has not said") { facts.is_wanted.reset(); }
  SECTION("what it said may be old") { facts.is_watch_current = false; }
  SECTION("the registry is starting") { facts.is_unit_busy = true; }
  SECTION("it may be listening") {
    facts.is_port_closed = false;
    expected = tasks::ReleaseDuty::try_port;
  }
  SECTION("it is wanted") {
    facts.is_wanted = true;
    expected = tasks::ReleaseDuty::survey;
  }
  CHECK(tasks::release_duty(facts) == expected);
}

}  // namespace
}  // namespace mcd::openshift
