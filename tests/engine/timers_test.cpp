#include "daemon/engine/timers.hpp"

#include "daemon/drift/debounce.hpp"
#include "tests/support/catch.hpp"

namespace mcd::engine {
namespace {

using namespace std::chrono_literals;
using For = lifecycle::decision::Wait::For;

const Clock::time_point start = Clock::time_point() + 24h;

// Each look finds another reason, and a change follows at once.
int looks_in(Clock::duration span, bool flips_state) {
  drift::Debounce debounce;
  int looks = 0;
  for (auto now = start; now < start + span; now += debounce.delay(now)) {
    debounce.found(flips_state && looks % 2 == 1 ? "" : std::to_string(looks), now);
    ++looks;
  }
  return looks;
}

TEST_CASE("drift that never ends costs a bounded rate of writes") {
  CHECK(looks_in(1h, false) <= 366);
  CHECK(looks_in(1h, true) <= 1461);
  CHECK(looks_in(1s, true) >= 20);
}

TEST_CASE("a stream of other files' events is read in batches that fit the kernel's queue") {
  for (const int a_second : {47, 5'000, 100'000}) {
    drift::NoisePacer pacer;
    int reads = 0;
    std::size_t events = 1;
    for (auto now = start; now < start + 1min; ++reads) {
      const auto pause = pacer.pause_after(events, now);
      events = pause ? a_second * pause->count() / 1000 : 1;
      now += pause ? Clock::duration(*pause) : Clock::duration(1s) / a_second;
      REQUIRE(events < 16'384);
    }
    CHECK(reads < (a_second == 47 ? 150 : a_second / 10));
    CHECK(!pacer.pause_after(0, start + 1min));
  }
}

TEST_CASE("a few events of other files are read as they come") {
  drift::NoisePacer pacer;
  for (auto now = start; now < start + 1min; now += 1s) REQUIRE(!pacer.pause_after(3, now));
}

TEST_CASE("a wait does not count the time in which no answer could come") {
  Stopwatch stopwatch;
  stopwatch.run(For::drain, true, start);
  CHECK(stopwatch.run(For::drain, false, start + 1min) == 1min);
  CHECK(stopwatch.run(For::drain, true, start + 2h) == 1min);
  CHECK(stopwatch.run(For::drain, true, start + 3h) == 61min);
  CHECK(stopwatch.run(For::uncordon, true, start + 4h) == 0min);
}

TEST_CASE("tries that changed the node come further apart than those that did not") {
  const auto delays = [](bool changed_the_node) {
    RetryTimer timer;
    std::vector<Clock::duration> found;
    for (int tries = 0; tries < 7; ++tries) {
      timer.failed(changed_the_node, start, [](Clock::duration longest) { return longest; });
      found.push_back(timer.due() - start);
    }
    return found;
  };
  CHECK(delays(true) == std::vector<Clock::duration>{8s, 64s, 512s, 15min, 15min, 15min, 15min});
  CHECK(delays(false) == std::vector<Clock::duration>{2s, 4s, 8s, 16s, 32s, 1min, 1min});
}

}  // namespace
}  // namespace mcd::engine
