#include "daemon/plan/appended.hpp"

#include "tests/support/catch.hpp"

using namespace mcd::plan;

TEST_CASE("appended text takes the place of the previous config's, wherever that stands by now") {
  CHECK(with_appended("own\nold\nlater\n", "old\n", "new\n") == "own\nnew\nlater\n");
  CHECK(with_appended("old\nown\nold\n", "old\n", "") == "old\nown\n");
  CHECK(with_appended("own\n", "old\n", "new\n") == "own\nnew\n");
}

TEST_CASE("appending twice is the same as appending once") {
  for (const std::string content : {"", "own", "own\n", "new\nown\n", "# new\n", "own\n#"}) {
    const auto once = with_appended(content, "", "new\n");
    CHECK(once == content + "new\n");
    if (content.ends_with('#')) continue;  // As with Ignition, the text is then part of a comment.
    CHECK(with_appended(once, "", "new\n") == once);
    CHECK(with_appended(once, "new\n", "new\n") == once);
  }
}

TEST_CASE("text that is commented out is not there") {
  CHECK(has_appended("new\n", "new\n"));
  CHECK_FALSE(has_appended("#new\n", "new\n"));
  CHECK_FALSE(has_appended("own\n; new\n", "new\n"));
}
