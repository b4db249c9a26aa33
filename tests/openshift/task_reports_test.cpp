#include "daemon/sources/openshift/task_reports.hpp"

#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"

namespace mcd::openshift {
namespace {

using Json = nlohmann::json;

struct Status {
  Json status = Json::object();

  bool show(std::vector<PinReport> sets) { return apply_reports(status, {.pins = std::move(sets)}, 0); }
  std::string entries() const { return status.value("pinnedImageSets", Json()).dump(); }
  std::string condition(const std::string& type, const char* field = "status") const {
    for (const Json& each : status.at("conditions")) {
      if (each.at("type") == type) return each.at(field);
    }
    return "absent";
  }
};

PinReport set_at(long generation, images::SetProgress progress) {
  return {.name = "s", .generation = generation, .progress = std::move(progress)};
}

const images::SetProgress unseen{.total = 2};
const images::SetProgress whole{.ready = 2, .total = 2};

TEST_CASE_METHOD(Status, "a node without sets says nothing, until it has had one") {
  CHECK_FALSE(show({}));
  CHECK(show({set_at(1, whole)}));
  CHECK_FALSE(show({set_at(1, whole)}));
  CHECK_FALSE(apply_reports(status, {}, 0));
  const Json before = status["conditions"];
  CHECK(show({}));
  CHECK(entries() == "null");
  CHECK(status["conditions"] != before);
  CHECK_FALSE(show({}));
}

TEST_CASE_METHOD(Status, "a set that has failed is not current, and no longer in progress") {
  show({set_at(1, whole)});
  show({set_at(2, {.ready = 1, .failed = 1, .total = 2, .error = std::string(40000, 'e')})});
  const Json& entry = status["pinnedImageSets"][0];
  CHECK_FALSE(entry.contains("currentGeneration"));
  CHECK(entry["lastFailedGeneration"] == 2);
  CHECK(entry["lastFailedGenerationError"].get<std::string>().size() == 32768);
  CHECK(condition("PinnedImageSetsDegraded", "message").size() == 32768);
  CHECK(condition("PinnedImageSetsDegraded") == "True");
  CHECK(condition("PinnedImageSetsProgressing") == "False");
}

TEST_CASE_METHOD(Status, "a set that is made again neither lowers a generation nor loses its entry") {
  show({set_at(3, whole)});
  show({set_at(1, whole)});
  CHECK(entries() == R"([{"name":"s"}])");
  const Json between = status["conditions"];
  show({set_at(1, whole)});
  CHECK(entries() == R"([{"currentGeneration":1,"desiredGeneration":1,"name":"s"}])");
  CHECK(status["conditions"] != between);
}

TEST_CASE_METHOD(Status, "after a restart the status stands until an image is found missing") {
  show({set_at(1, whole)});
  PinReport set = set_at(1, unseen);
  set.is_inherited = true;
  CHECK_FALSE(show({set}));
  SECTION("missing") { set.progress.lacks_any = true; }
  SECTION("unknown") { set.progress.failed = 1; }
  SECTION("changed meanwhile") { set.generation = 2; }
  SECTION("made again") { set.is_inherited = false; }
  CHECK(show({set}));
  CHECK_FALSE(status["pinnedImageSets"][0].contains("currentGeneration"));
}

TEST_CASE_METHOD(Status, "the list has the primary pool's sets, and when it is cut keeps the unfinished") {
  std::vector<PinReport> sets;
  sets.reserve(120);
  for (int number = 0; number < 120; ++number) sets.push_back({std::to_string(number), 1, true, false, whole});
  sets[0] = {"secondary", 1, false, false, unseen};
  sets[119].progress = unseen;
  show(sets);
  CHECK(status["pinnedImageSets"].size() == 100);
  CHECK(status["pinnedImageSets"][0].dump() == R"({"desiredGeneration":1,"name":"119"})");
  CHECK(condition("PinnedImageSetsProgressing", "message").starts_with("secondary (generation 1): 0 of 2"));
}

TEST_CASE_METHOD(Status, "a probe that finds the same again needs no write") {
  using State = images::Releases::State;
  const auto writes = [&](const images::Releases& releases, std::int64_t now) {
    const TaskReports reports{.releases = releases};
    const bool is_applied = apply_reports(status, reports, now);
    const Json patch = patch_for_reports(status, reports, true, now);
    if (!patch.is_null()) status.merge_patch(patch);
    return is_applied || !patch.is_null();
  };
  CHECK_FALSE(writes({State::retired}, 0));
  CHECK(writes({.state = State::unreachable, .problem = "down"}, 0));
  CHECK_FALSE(status.contains("internalReleaseImage"));
  for (const images::Releases& releases :
       {images::Releases{State::available, {"r"}, "image"},
        images::Releases{.state = State::unreachable, .problem = "down"},
        images::Releases{State::image_missing, {}, "", "no bundle"}, images::Releases{State::retired}}) {
    CHECK(writes(releases, 100));
    CHECK_FALSE(writes(releases, 200));
  }
  CHECK(status.dump() == R"({"conditions":[]})");
}

}  // namespace
}  // namespace mcd::openshift
