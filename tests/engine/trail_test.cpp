#include "daemon/store/trail_entry.hpp"

#include <algorithm>

#include "daemon/secrets/credentials.hpp"
#include "tests/support/catch.hpp"

namespace mcd::store {
namespace {

using Event = TrailEntry::Kind;
using Ending = TrailEntry::Outcome;

class Story {
 public:
  void add(TrailEntry entry, std::int64_t seconds_later = 1) {
    entry.time = entry.first_time = now_ += seconds_later;
    entries_.push_back(std::move(entry));
  }
  void apply(const std::string& from, const std::string& to, std::uint64_t history) {
    add({.from = {from}, .to = {to}, .is_new_config = true, .history = history});
  }

  std::vector<TrailEntry> kept() const {
    return condensed(entries_, [](const TrailEntry& entry) { return 100 + entry.reason.size(); });
  }
  std::vector<std::string> told() const {
    std::vector<std::string> lines;
    for (const auto& entry : kept()) lines.push_back(headline_of(entry) + " x" + std::to_string(entry.count));
    return lines;
  }

 private:
  std::vector<TrailEntry> entries_;
  std::int64_t now_ = 0;
};

TEST_CASE("a retry loop is one entry for each of its steps") {
  Story story;
  for (int i = 0; i < 1000; ++i) {
    story.apply("a", "b", 2);
    story.add({.kind = Event::trial, .outcome = Ending::started, .to = {"b"}});
    story.add({.outcome = Ending::reverted, .to = {"b"}, .reason = "it failed"}, 86400);
  }
  CHECK(story.told() ==
        std::vector<std::string>{"apply committed: a -> b x1000", "trial started: b x1000", "apply reverted: b x1000"});
  CHECK(story.kept().front().first_time == 1);
}

TEST_CASE("flapping drift ends with what happened last, and an edit on another day is news") {
  Story story;
  const TrailEntry found{.kind = Event::drift, .outcome = Ending::found, .paths = {"/etc/x"}};
  for (std::uint64_t set = 1; set <= 30; ++set) {
    story.add(found);
    story.add({.kind = Event::repair, .paths = {"/etc/x"}, .edit_sets = {set}});
  }
  story.add(found);
  CHECK(story.told() == std::vector<std::string>{"repair committed x30", "drift found x31"});
  CHECK(story.kept().front().edit_sets == std::vector<std::uint64_t>{21, 22, 23, 24, 25, 26, 27, 28, 29, 30});
  story.add(found, 86400);
  CHECK(story.told().back() == "drift found x1");
}

TEST_CASE("nothing is folded across an update") {
  Story story;
  const TrailEntry refused{.outcome = Ending::refused, .to = {"c"}};
  story.add(refused);
  story.apply("a", "b", 2);
  story.apply("b", "a", 3);
  story.apply("a", "b", 4);
  story.add(refused);
  CHECK(story.kept().size() == 5);
}

TEST_CASE("a flood of entries that all differ pushes out only its own kind") {
  Story story;
  story.apply("a", "b", 2);
  for (int i = 0; i < 1000; ++i) {
    const auto reason = std::to_string(i);
    story.add({.kind = Event::drift, .outcome = Ending::found, .reason = reason});
    story.add({.outcome = Ending::refused, .reason = reason + std::string(1000, 'x')});
    story.add({.kind = Event::state, .outcome = Ending::degraded, .reason = reason + std::string(1000, 'x')});
    story.add({.paths = {"/etc/" + reason}});
  }
  const auto kept = story.kept();
  const auto count_of = [&](Ending outcome) -> std::size_t {
    return std::count_if(kept.begin(), kept.end(), [&](const auto& entry) { return entry.outcome == outcome; });
  };
  CHECK(kept.front().to.config == "b");
  CHECK(kept.back().paths.front() == "/etc/999");
  CHECK(count_of(Ending::found) == max_entries_in_a_share);
  CHECK(count_of(Ending::committed) == max_entries_in_a_share + 1);
  CHECK(count_of(Ending::refused) == max_bytes_in_a_share / 1103);
}

TEST_CASE("an entry is cut to size, and holds no credential") {
  const auto entry = cut_to_size({.reason = "cannot pull https://me:hunter2@example.com/\n" + std::string(9000, 'x'),
                                  .paths = std::vector<std::string>(500, std::string(4000, 'p'))},
                                 secrets::fit_to_publish);
  CHECK(entry.reason.size() == 2000);
  CHECK(entry.reason.find("hunter2") == std::string::npos);
  CHECK(entry.reason.find('\n') == std::string::npos);
  CHECK(entry.paths.back().size() == 256);
  CHECK(details_of(entry).back().ends_with(", and 480 more"));
}

}  // namespace
}  // namespace mcd::store
