// The planner only reads, so a temporary directory serves as the node, with no root.
#include <fmt/core.h>
#include <unistd.h>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/store/steps.hpp"
#include "tests/support/scratch_root.hpp"

using namespace mcd;
using Lines = std::vector<std::string>;

namespace {

std::string file(std::string_view path, std::string_view fields) {
  return fmt::format(R"({{"path": "{}", "user": {{"id": {}}}, "group": {{"id": {}}}, {}}})", path, ::geteuid(),
                     ::getegid(), fields);
}

std::string holding(std::string_view path, std::string_view content) {
  return file(path, fmt::format(R"("contents": {{"source": "data:,{}"}})", content));
}

plan::Target config_of(const Lines& files) {
  const auto text =
      fmt::format(R"({{"ignition": {{"version": "3.4.0"}}, "storage": {{"files": [{}]}}}})", text::joined(files, ","));
  return {plan::parse_config(text, "the test", {.is_new = true})};
}

struct PlannedTree : testing::ScratchRoot {
  plan::Plan plan(const Lines& before, const Lines& after) const {
    return plan::plan_paths(root, {.target = config_of(after), .previous = config_of(before)});
  }

  Lines kept_by(const plan::Plan& made) const {
    const store::Steps steps(root, made);
    CHECK(steps.batch().losses().empty());
    Lines paths;
    for (const auto& edit : steps.edits()) paths.push_back(edit.path);
    return paths;
  }
};

Lines changes_of(const plan::Plan& made) {
  Lines lines;
  for (const auto& change : made.changes)
    lines.push_back(fmt::format("{} {}", to_string(change.verb), change.physical));
  return lines;
}

}  // namespace

TEST_CASE("a plan has one change for each path that differs, and none for the rest") {
  const PlannedTree tree;
  for (const char* path : {"/etc/changed", "/etc/gone", "/etc/same", "/etc/shipped"}) tree.write(path, "old");
  tree.write("/usr/etc/shipped", "the OS's");
  const auto made =
      tree.plan({holding("/etc/changed", "old"), holding("/etc/gone", "old"), holding("/etc/same", "old"),
                 holding("/etc/shipped", "old")},
                {holding("/etc/changed", "new"), holding("/etc/new", "new"), holding("/etc/same", "old")});
  CHECK(changes_of(made) ==
        Lines{"change /etc/changed", "delete /etc/gone", "create /etc/new", "restore /etc/shipped"});
  CHECK(tree.kept_by(made).empty());
}

TEST_CASE("what no config wrote becomes an original or a kept edit") {
  const PlannedTree tree;
  for (const char* path : {"/etc/changed", "/etc/gone", "/etc/taken"}) tree.write(path, "by hand");
  const auto made = tree.plan({holding("/etc/changed", "old"), holding("/etc/gone", "old")},
                              {holding("/etc/changed", "new"), holding("/etc/taken", "new")});
  CHECK(tree.kept_by(made) == Lines{"/etc/changed", "/etc/gone"});
  CHECK(made.ledger.claims.at("/etc/taken").original == plan::Ledger::Claim::Original::saved);
}

TEST_CASE("a file that changes after it was planned is kept") {
  const PlannedTree tree;
  tree.write("/etc/a", "old");
  const auto made = tree.plan({holding("/etc/a", "old")}, {holding("/etc/a", "new")});
  tree.write("/etc/a", "edited");
  CHECK(tree.kept_by(made) == Lines{"/etc/a"});
}

TEST_CASE("a change that does not say what it destroys has it kept") {
  const PlannedTree tree;
  tree.write("/etc/a", "anything");
  auto made = tree.plan({}, {});
  made.changes.push_back({.verb = plan::PathChange::Verb::remove, .physical = "/etc/a", .entry = {.path = "/etc/a"}});
  CHECK(tree.kept_by(made) == Lines{"/etc/a"});
}

TEST_CASE("a file with no source leaves with its content, or with its original if it was emptied") {
  const PlannedTree tree;
  tree.write("/etc/emptied", "");
  tree.write(paths::backup_of("/etc/emptied"), "the original");
  tree.write("/etc/filled", "the node's");
  tree.write("/etc/made", "");
  Lines sourceless;
  for (const char* path : {"/etc/emptied", "/etc/filled", "/etc/made"})
    sourceless.push_back(file(path, R"("mode": 420)"));
  CHECK(changes_of(tree.plan(sourceless, sourceless)).empty());
  CHECK(changes_of(tree.plan(sourceless, {})) == Lines{"restore /etc/emptied", "delete /etc/made"});
}
