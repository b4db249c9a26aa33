#include "fsops/aside.hpp"

#include "tests/support/catch.hpp"

using namespace mcd::fsops;

namespace {

std::vector<std::uint64_t> surplus_sets(const std::vector<Aside::Copy>& copies) {
  std::vector<std::uint64_t> sets;
  for (const auto& copy : surplus_among(copies)) sets.insert(sets.begin(), copy.set);
  return sets;
}

}  // namespace

TEST_CASE("a path keeps its newest ten copies, however old another path's last one is") {
  std::vector<Aside::Copy> copies{{1, "/etc/a"}};
  for (std::uint64_t set = 2; set <= 13; ++set) copies.push_back({set, "/etc/b"});
  CHECK(surplus_sets(copies) == std::vector<std::uint64_t>{2, 3});
}

TEST_CASE("only older copies count against the bound on bytes") {
  const auto most = most_bytes_of_older_copies;
  CHECK(surplus_sets({{1, "/a", "", 100 * most}, {2, "/b", "", 100 * most}}).empty());
  CHECK(surplus_sets({{1, "/a", "", 1}, {2, "/a", "", most + 1}, {3, "/a", "", most + 1}}) ==
        std::vector<std::uint64_t>{2});
  CHECK(surplus_sets({{1, "/a", "", 1}, {2, "/b", "", most}, {3, "/a"}, {4, "/b"}}) == std::vector<std::uint64_t>{1});
}
