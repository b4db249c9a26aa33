#include "daemon/drift/attribution.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <boost/filesystem/operations.hpp>
#include <fstream>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/store/trail_entry.hpp"
#include "fsops/durable.hpp"
#include "tests/support/catch.hpp"

namespace mcd::drift {
namespace {

using namespace std::chrono_literals;
using plan::LastWrite;

const plan::WallTime noon = std::chrono::sys_days(std::chrono::days(20'000)) + 12h;

drift::Write edit_by(const std::string& program, const std::string& path = "/etc/a") {
  return {.path = path, .changes_content = true, .identity = drift::Identity{{.pid = 7, .program = program}}};
}

// A directory that stands for a node, with events that the test makes up.
class EditedTree {
 public:
  EditedTree() {
    log::silence();
    replace("/etc/a");
    restart();
  }
  ~EditedTree() { boost::filesystem::remove_all(root.path()); }

  void restart(drift::Attribution::Keep keep = drift::Attribution::Keep::on_disk) {
    attribution.emplace(root, watched, keep);
  }
  void replace(const std::string& path) { fsops::write_file(root, path, "", fsops::owned_by_us(0644)); }
  void hear(const drift::Write& write) { attribution->take({.writes = {write}}); }

  std::vector<plan::Finding> look(std::vector<plan::Finding> findings) {
    attribution->start_look();
    attribution->explain(findings, watch_);
    return findings;
  }
  LastWrite change(const std::string& kind = "content", const std::string& found = "") {
    return look({{.kind = kind, .found = found, .physical = "/etc/a"}}).at(0).change.value();
  }
  plan::ChangeRecord saved() {
    std::vector<std::string> warnings;
    auto record = plan::load_change_record(root, warnings);
    CHECK(warnings.empty());
    return record;
  }

  const fsops::Root root{make_directory()};
  drift::WatchedPaths watched{.paths = {"/etc/a"}};
  std::optional<drift::Attribution> attribution;

 private:
  static std::string make_directory() {
    const auto path = boost::filesystem::temp_directory_path() / boost::filesystem::unique_path();
    boost::filesystem::create_directory(path);
    return path.string();
  }

  const drift::WriterWatch watch_{root, watched};
};

TEST_CASE("a change is told in words, and says what is not known") {
  const plan::Writer writer{7, "vi", "/usr/bin/vi", "session-4.scope", {{0, "root"}}, {{1000, ""}}};
  CHECK(describe(LastWrite{.time = noon, .is_of_this_boot = true, .writer = writer}) ==
        R"(changed at 2024-10-04T12:00:00Z, in this boot, by "vi" (unit session-4.scope, user root, )"
        R"(logged in as 1000, process 7, running "/usr/bin/vi"))");
  CHECK(describe(LastWrite{.time = noon, .is_upper_bound = true, .is_of_this_boot = false}) ==
        "changed at or before 2024-10-04T12:00:00Z, before this boot, by an unknown writer (no daemon saw the change)");
  CHECK(describe(LastWrite{.time = noon, .unknown = LastWrite::Unknown::exited, .earlier = {{noon - 1h, {7, "vi"}}}}) ==
        "changed at 2024-10-04T12:00:00Z by an unknown writer (it ended before it could be identified), "
        R"(and earlier at 2024-10-04T11:00:00Z by "vi" (process 7))");
}

TEST_CASE("the names of a process cannot forge a part of the reason") {
  const LastWrite change{.time = noon, .writer = {{7, "\x1b[2J\"]; \n\xff", std::string(5000, ']'), "a, user b)"}}};
  const auto note = plan::change_note(change);
  CHECK_THAT(note, Catch::Contains(R"("\x1b\x5b2J\x22\x5d\x3b \n\xff" (unit a\x2c user b\x29, process 7)"));
  CHECK(note.size() < 250);
  CHECK(plan::change_note(change, 40).size() == 40);
  // `pool` takes a note to end at its first closing bracket.
  for (const auto& each : {note, plan::change_note(change, 40)}) CHECK(each.find(']') == each.size() - 1);
}

TEST_CASE("the name of a process cannot have the rest of its note withheld") {
  for (const char* name : {"token=", "password:", "password ", "Bearer ", "--password "}) {
    const auto note = plan::change_note(LastWrite{.time = noon, .writer = {{7, name, "/usr/bin/vi", "a.service"}}});
    CHECK_THAT(secrets::fit_to_publish(note, 1000), Catch::Contains("(unit a.service, process 7, "));
  }
}

TEST_CASE("the trail counts one program's repeated edit, and keeps another program's apart") {
  std::vector<store::TrailEntry> entries;
  for (const auto& writer : {plan::Writer{1, "cron"}, plan::Writer{2, "vi"}, plan::Writer{3, "cron"}}) {
    const LastWrite change{.time = noon + writer.pid * 1min, .writer = writer};
    entries.push_back({.kind = store::TrailEntry::Kind::drift,
                       .reason = "mismatch" + plan::change_note(change),
                       .gist = writer.program});
  }
  const auto kept = store::condensed(entries, [](const store::TrailEntry&) -> std::size_t { return 1; });
  REQUIRE(kept.size() == 2);
  CHECK(kept[0].reason == entries[1].reason);
  CHECK(kept[1].reason == entries[2].reason);
  CHECK(kept[1].count == 2);
}

TEST_CASE("a change is of this boot only when its time proves it") {
  const auto since = [](const LastWrite& change) { return plan::is_since(change, noon, noon + 1h); };
  CHECK(since({.time = noon + 1s}) == true);
  CHECK(since({.time = noon - 1s}) == false);
  CHECK(since({.time = noon - 1s, .is_upper_bound = true}) == false);
  CHECK(!since({.time = noon + 1s, .is_upper_bound = true}).has_value());
  CHECK(!since({.time = noon + 2h}).has_value());
}

TEST_CASE("the unit of a process is its outermost one") {
  CHECK(drift::unit_in("0::/system.slice/sshd.service\n") == "sshd.service");
  CHECK(drift::unit_in("0::/../../system.slice/a.service/sshd.service\n") == "a.service");
  CHECK(drift::unit_in("0::/kubepods.slice/kubepods-pod1.slice/crio-ab.scope/container\n") == "crio-ab.scope");
  CHECK(drift::unit_in("3:cpu:/b.service\n1:name=systemd:/user.slice/session-4.scope\n0::/\n") == "session-4.scope");
  CHECK(drift::unit_in("0::/\x1b.service\n").empty());
  CHECK(drift::unit_in("").empty());
}

TEST_CASE("a process is identified until it is gone") {
  const auto self = drift::identify(::getpid(), -1).value();
  const char* emulator = std::getenv("MESON_EXE_WRAPPER");  // With its arguments. It is the program then.
  const std::string command = emulator != nullptr ? emulator : "engine-test";
  CHECK(self.writer.program == command.substr(0, command.find(' ')));
  CHECK(self.writer.user.value().id == ::geteuid());
  const auto forked = std::chrono::system_clock::now();
  const int child = ::fork();
  if (child == 0) ::_exit(0);
  CHECK(drift::identify(child, -1).value().started.value() > forked - 20ms);
  ::waitpid(child, nullptr, 0);
  CHECK(!drift::identify(child, -1));
  CHECK(!plan::process_start("1 (a) b) S 1 2"));
}

TEST_CASE("a process that started after the change is not blamed for it") {
  EditedTree tree;
  auto write = edit_by("heir");
  write.identity->started = plan::state_of(tree.root, "/etc/a").time + 1s;
  tree.hear(write);
  CHECK(!tree.change().writer);
  *write.identity->started -= 2s;
  tree.hear(write);
  CHECK(tree.change().writer.value().program == "heir");
}

TEST_CASE("a chmod is not blamed for an edit") {
  EditedTree tree;
  tree.hear(edit_by("vi"));
  tree.hear({.path = "/etc/a", .changes_metadata = true, .identity = edit_by("chmod").identity});
  CHECK(tree.change("content").writer.value().program == "vi");
  CHECK(tree.change("mode").writer.value().program == "chmod");
}

TEST_CASE("nobody is blamed for what later events may have replaced") {
  EditedTree tree;
  tree.attribution->take({.writes = {edit_by("vi")}, .has_overflowed = true});
  CHECK(!tree.change().writer);
  tree.hear({.path = "/etc/a", .is_removed = true, .identity = edit_by("rm").identity});
  CHECK(!tree.change().writer);
}

TEST_CASE("a finding that reads the same keeps its change") {
  EditedTree tree;
  tree.hear(edit_by("first"));
  const auto first = tree.change("content", "5 bytes");
  tree.replace("/etc/a");
  tree.hear(edit_by("second"));
  CHECK(tree.change("content", "5 bytes") == first);
  CHECK(tree.saved().at("/etc/a").content.writer.value().program == "second");
  CHECK(tree.change("content", "6 bytes").writer.value().program == "second");
}

TEST_CASE("a time that moves does not rewrite the record at once") {
  EditedTree tree;
  tree.hear(edit_by("cron"));
  tree.change();
  const auto saved = tree.saved();
  tree.replace("/etc/a");
  tree.hear(edit_by("cron"));
  tree.change();
  CHECK(tree.saved() == saved);
}

TEST_CASE("a writer outlasts a restart, and is forgotten with the drift") {
  EditedTree tree;
  tree.hear(edit_by("vi"));
  const auto seen = tree.change();
  tree.restart();
  CHECK(tree.change() == seen);

  tree.replace("/etc/a");
  tree.restart();
  const auto unseen = tree.change();
  CHECK(!unseen.writer);
  CHECK(unseen.earlier == LastWrite::Earlier{seen.time, seen.writer.value()});

  tree.look({});
  CHECK(!tree.root.inspect(paths::writers));
  CHECK(!tree.change().earlier);
}

TEST_CASE("a write during a validation is kept for the next one") {
  EditedTree tree;
  tree.attribution->start_look();
  tree.hear(edit_by("vi"));
  std::vector<plan::Finding> none;
  tree.attribution->explain(none, drift::WriterWatch(tree.root, tree.watched));
  CHECK(tree.change().writer.value().program == "vi");
}

TEST_CASE("the record is bounded, replaced when it is damaged, and never written by an observer") {
  EditedTree tree;
  std::vector<plan::Finding> many;
  many.reserve(300);
  for (int number = 0; number < 300; ++number) many.push_back({.physical = "/etc/" + std::to_string(number)});
  tree.restart(drift::Attribution::Keep::in_memory);
  CHECK(tree.look(many).back().change.value().is_upper_bound);
  CHECK(!tree.root.inspect(paths::writers));
  tree.restart();
  tree.look(many);
  CHECK(tree.saved().size() == drift::Attribution::most_paths_on_disk);

  std::ofstream(tree.root.outside_path(paths::writers)) << "{";
  tree.restart();
  tree.look({});
  CHECK(!tree.root.inspect(paths::writers));
}

TEST_CASE("in a directory of units, only what bears on a managed unit counts") {
  const EditedTree tree;
  const drift::WatchedPaths watched{.paths = {"/etc/a", "/units/"}, .units = {"a.service", "t@.service"}};
  fsops::write_link(tree.root, "/units/alias.service", "/usr/a.service");
  fsops::write_link(tree.root, "/units/other.service", "/usr/b.service");
  for (const char* name : {"a.service", "a.service.d", "t@1.service", "b.target.wants", "alias.service"}) {
    CHECK(watched.includes(tree.root, "/units", name, true));
  }
  for (const char* name : {"b.service", "b.service.d", ".a.service.swp", "other.service"}) {
    CHECK(!watched.includes(tree.root, "/units", name, true));
  }
  CHECK(watched.includes(tree.root, "/", "etc", false));
  CHECK(!watched.includes(tree.root, "/etc", "a.service", true));
}

}  // namespace
}  // namespace mcd::drift
