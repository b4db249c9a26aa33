#include "daemon/images/pull_queue.hpp"

#include <set>

#include "tests/support/catch.hpp"

namespace mcd::images {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;
using Kind = PullQueue::Step::Kind;
using Cause = Failure::Cause;

// A node whose pins and looks take no time, and whose pulls end when the test says so.
struct Bench {
  PullQueue queue;
  PullQueue::Time now{1h};
  std::set<std::string> present;
  std::chrono::minutes timeout{};

  void want(const std::vector<ImageSet>& sets, bool is_control_plane = false) {
    queue.want(sets, is_control_plane, now += 1ms);
  }

  // Returns the pulls that start.
  Names after(std::chrono::milliseconds time = {}) {
    now += time;
    Names pulls;
    while (const auto step = queue.next(now)) {
      if (step->kind == Kind::pin) queue.pinned();
      if (step->kind == Kind::look)
        queue.looked(step->image, present.contains(step->image) ? Presence::pinned : Presence::absent, now);
      if (step->kind != Kind::pull) continue;
      pulls.push_back(step->image);
      timeout = step->timeout;
    }
    return pulls;
  }

  void arrive(const std::string& image) {
    present.insert(image);
    queue.pulled(image, now);
  }

  void fail(const std::string& image, Cause cause) { queue.failed(image, {cause, "why"}, now); }
};

const ImageSet one{"one", "uid-1", 1, {"a"}};
const ImageSet many{"many", "uid-2", 1, {"a", "b", "c", "d", "e", "f", "g"}};

TEST_CASE_METHOD(Bench, "nothing is pulled or counted before it is pinned") {
  present = {"a"};
  want({one});
  for (const auto wait : {1s, 2s, 4s}) {
    CHECK(queue.progress_of(one).is_progressing());
    REQUIRE(queue.next(now)->kind == Kind::pin);
    queue.pin_failed("read-only", now);
    CHECK_FALSE(queue.next(now));
    CHECK(queue.next_time(now) == now + wait);
    now += wait;
  }
  CHECK(queue.progress_of(one).error == "cannot pin images: read-only");
  CHECK(after().empty());
  CHECK(queue.progress_of(one).is_pulled());
  CHECK_FALSE(queue.next_time(now));
}

TEST_CASE_METHOD(Bench, "five missing images come at once, and a shared one comes once") {
  present = {"b"};
  want({one, many});
  CHECK(after() == Names{"a", "c", "d", "e", "f"});
  arrive("a");
  CHECK(after() == Names{"g"});
  CHECK(queue.progress_of(one).is_pulled());
  CHECK(queue.progress_of(many) == SetProgress{.ready = 2, .total = 7, .lacks_any = true});
}

TEST_CASE_METHOD(Bench, "a control plane pulls one at a time, and rests after each") {
  want({many}, true);
  CHECK(after() == Names{"a"});
  arrive("a");
  CHECK(after().empty());
  CHECK(queue.next_time(now) == now + 1s);
  CHECK(after(1s) == Names{"b"});
}

TEST_CASE_METHOD(Bench, "a pull counts only once the image is seen") {
  want({one});
  after();
  queue.pulled("a", now);
  CHECK_FALSE(queue.progress_of(one).is_pulled());
  CHECK(after().empty());
  CHECK_FALSE(queue.progress_of(one).is_pulled());
  CHECK(after(1s) == Names{"a"});
}

TEST_CASE_METHOD(Bench, "a failure shows from the third try, and tries slow down to a limit") {
  const auto [cause, longest] = GENERATE(std::pair(Cause::refusal, 300s), std::pair(Cause::node, 30s));
  want({one});
  after();
  auto wait = 1s;
  for (int failures = 1; failures < 70; ++failures) {
    fail("a", cause);
    CHECK(queue.progress_of(one).error == (failures < 3 ? "" : "cannot pull a: why"));
    CHECK(queue.progress_of(one).is_progressing() == (failures < 3));
    REQUIRE(after(wait - 1ms).empty());
    REQUIRE(after(1ms) == Names{"a"});
    wait = std::min(wait * 2, longest);
  }
  queue.began("a");
  CHECK(queue.progress_of(one).is_progressing() == (cause == Cause::node));
  arrive("a");
  after();
  CHECK(queue.progress_of(one) == SetProgress{.ready = 1, .total = 1});
}

TEST_CASE_METHOD(Bench, "a pull that runs out of time gets more, but after the others") {
  const ImageSet two{"two", "uid-3", 1, {"a", "b"}};
  want({two}, true);
  after();
  CHECK(timeout == 15min);
  fail("a", Cause::timeout);
  CHECK(queue.progress_of(two).failed == 1);
  CHECK(after(1s) == Names{"b"});
  arrive("b");
  for (const auto expected : {30min, 60min, 120min, 240min, 240min}) {
    CHECK(after(5min) == Names{"a"});
    CHECK(timeout == expected);
    fail("a", Cause::timeout);
  }
}

TEST_CASE_METHOD(Bench, "a disk that fills stops every pull for five minutes") {
  present = {"a"};
  want({one, many});
  after();
  fail("b", Cause::space);
  CHECK(queue.progress_of(many).failed == 6);
  CHECK(queue.progress_of(one).is_pulled());
  CHECK(after(299s).empty());
  CHECK(after(1s).size() == 5);
}

TEST_CASE_METHOD(Bench, "a set that changes or is made again needs a new look, and the others stay pulled") {
  const ImageSet other{"other", "uid-3", 1, {"a"}};
  const auto next = GENERATE(ImageSet{"one", "uid-1", 2, {"a"}}, ImageSet{"one", "uid-9", 1, {"a"}});
  present = {"a"};
  want({one, other});
  after();
  want({next, other});
  CHECK_FALSE(queue.progress_of(next).is_pulled());
  CHECK(queue.progress_of(other).is_pulled());
  present.clear();
  CHECK(after() == Names{"a"});
  CHECK_FALSE(queue.progress_of(other).is_pulled());
}

TEST_CASE_METHOD(Bench, "a runtime that is down takes nothing from a set that is pulled") {
  present = {"a"};
  want({one});
  after();
  want({one});
  queue.next(now);
  queue.pinned();
  for (int tries = 0; tries < 5; ++tries) {
    REQUIRE(queue.next(now += 1min)->kind == Kind::look);
    fail("a", Cause::node);
  }
  CHECK(queue.progress_of(one).is_pulled());
}

TEST_CASE_METHOD(Bench, "a set with an entry that was refused is never pulled") {
  const ImageSet odd{"odd", "uid-3", 1, {"a"}, {"why"}};
  present = {"a"};
  want({odd});
  after();
  CHECK(queue.progress_of(odd) == SetProgress{.ready = 1, .failed = 1, .total = 2, .error = "why"});
}

TEST_CASE_METHOD(Bench, "a pull goes on through a change that keeps its image") {
  want({many});
  after();
  want({one});
  CHECK(after().empty());
  CHECK(queue.is_pulling("a"));
  CHECK(queue.images() == Names{"a"});
}

}  // namespace
}  // namespace mcd::images
