#include "daemon/kube/backoff.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tests/support/catch.hpp"

namespace mcd::kube {
namespace {

using namespace std::chrono_literals;

Error refusal() { return {Error::Kind::expired, "the watch ended"}; }

TEST_CASE("nodes that lose a server together return evenly over the spread") {
  std::array<int, 11> by_second{};
  for (int node = 0; node < 2000; ++node) ++by_second.at(Backoff("watch").interrupted(refusal(), 10s) / 1s);
  CHECK(*std::max_element(by_second.begin(), by_second.end()) < 300);
}

TEST_CASE("a second failure does not bunch them again, and a success restores the quick pace") {
  Backoff backoff("watch");
  backoff.interrupted(refusal(), 4s);
  const auto second = backoff.failed(refusal());
  CHECK((second >= 4s && second <= 8s));
  backoff.succeeded();
  CHECK(backoff.failed(refusal()) <= 400ms);
}

TEST_CASE("a long outage keeps a wide spread, and a narrow one grows to 15 s") {
  const auto [spread, longest] = GENERATE(std::pair(30s, 30s), std::pair(7s, 15s));
  Backoff backoff("watch");
  backoff.interrupted(refusal(), spread);
  backoff.failed(refusal());
  for (int retry = 0; retry < 20; ++retry) {
    const auto wait = backoff.failed(refusal());
    CHECK((wait * 2 >= longest && wait <= longest));
  }
}

}  // namespace
}  // namespace mcd::kube
