#include "daemon/plan/accounts/account_decision.hpp"
#include "tests/support/catch.hpp"

namespace mcd::plan {
namespace {

using rendering::User;

// A root's account files, taken through one config after another.
struct AccountStory {
  AccountFiles files;
  AccountRequest request{.defaults = parse_account_defaults("USERGROUPS_ENAB yes", "")};

  AccountStory() {
    files.tables = {{"/etc/passwd", AccountTable("root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n")},
                    {"/etc/shadow", AccountTable("root:!:1::::::\ncore:$6$own:1::::::\n")},
                    {"/etc/group", AccountTable("root:x:0:\nwheel:x:10:core\nvideo:x:39:core\ncore:x:1000:\n")},
                    {"/usr/lib/group", AccountTable("docker:x:982:\n")}};
  }

  AccountDecision apply(const std::vector<User>& users, const std::vector<rendering::Group>& groups = {}) {
    request.wanted = {users, groups};
    auto decision = decide_accounts(files, request);
    files = decision.files;
    request.record = decision.record;
    request.previous = request.wanted;
    request.is_recorded = true;
    return decision;
  }

  std::string field(const char* path, const std::string& name, std::size_t index) const {
    const auto* row = files.row(path, name);
    return row != nullptr ? row->at(index) : "(none)";
  }
  std::string members(const std::string& group) const { return field("/etc/group", group, column::members); }
  std::string hash(const std::string& user) const { return field("/etc/shadow", user, column::hash); }
  std::string uid(const std::string& user) const { return field("/etc/passwd", user, column::id); }
};

TEST_CASE("a line that no change touches keeps its bytes") {
  const std::string odd = "# a note\n\nshort\nroot:x:0:0:::\n+::::::\n";
  CHECK(AccountTable(odd).text() == odd);
  CHECK(merge_account_file("/etc/passwd", odd, odd + "new:x:5:5:::\n", odd, 1).ends_with("new:x:5:5:::\n+::::::\n"));
}

TEST_CASE("what another program changed since the plan is kept, or stops the update") {
  const auto merged = [](const char* current) {
    return merge_account_file("/etc/group", "a:x:1:old\n", "a:x:1:new\nb:x:2:\n", current, 1);
  };
  CHECK(merged("a:x:1:old,other\nc:x:3:\n") == "a:x:1:other,new\nc:x:3:\nb:x:2:\n");
  CHECK_THROWS(merged("a:x:1:old\nc:x:2:\n"));
  CHECK_THROWS(merged("a:x:1:old\nb:x:3:\n"));
  CHECK_THROWS(merged(""));
  CHECK_THROWS(merge_account_file("/etc/subuid", "", "a:100:10\n", "b:109:10\n", 1));
  CHECK(merge_account_file("/etc/subuid", "", "a:100:10\n", "b:110:10\n", 1) == "b:110:10\na:100:10\n");
}

TEST_CASE("IDs count on from those in use, and then fill the holes") {
  const IdDefaults ids{{10, 14}, {5, 8}};
  CHECK(next_id(ids, false, {11, 65534}, {}) == 12U);
  CHECK(next_id(ids, false, {11}, {12}) == 13U);
  CHECK(next_id(ids, false, {10, 14}, {}) == 11U);
  CHECK(next_id(ids, true, {7}, {}) == 6U);
  CHECK(next_id(ids, true, {5, 8}, {}) == 7U);
  CHECK_FALSE(next_id(ids, true, {5, 6, 7, 8}, {}));
}

TEST_CASE("a user who leaves loses only what the config gave") {
  AccountStory story;
  story.apply({});
  const User core{.name = "core", .password_hash = "$6$new", .shell = "/bin/zsh", .groups = {"video", "docker"}};
  story.apply({core});
  CHECK(story.members("docker") == "core");
  CHECK(story.apply({core}).edits.empty());
  story.apply({});
  CHECK(story.members("docker").empty());
  CHECK(story.members("video") == "core");
  CHECK(story.hash("core") == "$6$own");
  CHECK(story.field("/etc/passwd", "core", column::shell) == "/bin/sh");
}

TEST_CASE("at a takeover what matches is the config's, but for the groups that CoreOS gives core") {
  AccountStory story;
  CHECK(story.apply({{.name = "core", .password_hash = "$6$own", .groups = {"video", "wheel"}}}).edits.empty());
  story.apply({});
  CHECK(story.hash("core") == "*");
  CHECK(story.members("video").empty());
  CHECK(story.members("wheel") == "core");
}

TEST_CASE("only an account that the agent made is deleted, and its ID goes to no other") {
  AccountStory story;
  story.apply({{.name = "ann", .groups = {"wheel"}}});
  const auto decision =
      story.apply({{.name = "ann", .should_exist = false}, {.name = "core", .should_exist = false}, {.name = "bob"}});
  CHECK(decision.obstacles ==
        std::vector<AccountObstacle>{{"passwd.users.core.shouldExist", "", Gap::Reason::foreign_account}});
  CHECK(story.uid("ann") == "(none)");
  CHECK(story.members("ann") == "(none)");
  CHECK(story.members("wheel") == "core");
  CHECK(story.uid("core") == "1000");
  CHECK(story.uid("bob") == "1002");
  story.apply({{.name = "ann"}});
  CHECK(story.uid("ann") == "1001");

  story.files.tables.at("/etc/passwd").find("ann")->set(column::id, "2000");
  CHECK(story.apply({{.name = "ann", .should_exist = false}}).edits.empty());
}

TEST_CASE("a cluster's rule makes no account") {
  AccountStory story;
  story.request.is_core_only = true;
  story.files.tables.at("/etc/passwd").remove("core");
  CHECK(story.apply({{.name = "core", .password_hash = "$6$new"}}).edits.empty());
}

}  // namespace
}  // namespace mcd::plan
