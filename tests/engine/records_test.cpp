#include "daemon/store/records.hpp"

#include "fsops/durable.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_root.hpp"

namespace mcd::store {
namespace {

using namespace lifecycle;

struct Stored : testing::ScratchRoot {
  // Its text is all that a record is, so one that encodes as before has lost nothing.
  template <typename Record, typename Load>
  Record reload(const Record& record, const std::string& path, Load load) const {
    write(path, records::encode(record));
    auto loaded = load(root).value();
    CHECK(records::encode(loaded) == records::encode(record));
    return loaded;
  }
};

TEST_CASE_METHOD(Stored, "each stage of a pending OS, and each runtime, is read as it was written") {
  using Stage = decltype(PendingOs::stage);
  const auto stage = GENERATE(as<Stage>(), PendingOs::ToStage(), PendingOs::Staged(), PendingOs::GivenUp{"why", "how"});
  const auto runtime = GENERATE(as<Runtime>(), Offline(), Unreachable(), Boot{"boot"});
  const PendingUpdate update{.runtime = runtime,
                             .rebooted_by = is<Offline>(runtime) ? Initiator::command : Initiator::daemon,
                             .os = PendingOs{.stage = stage}};
  const auto loaded = reload(update, records::pending, records::load_pending);
  CHECK(loaded.os.value().stage.index() == stage.index());
  CHECK(loaded.runtime.index() == runtime.index());
}

TEST_CASE_METHOD(Stored, "each stage of a trial is read as it was written") {
  using Stage = decltype(Trial::stage);
  const auto stage =
      GENERATE(as<Stage>(), Trial::Testing(), Trial::Failed{"why", 2}, Trial::GoneBack(), Trial::FallingBack());
  const auto loaded = reload(Trial{.stage = stage, .origin = "old.0"}, records::trial, records::load_trial);
  CHECK(loaded.stage.index() == stage.index());
  CHECK(loaded.origin == "old.0");
}

TEST_CASE_METHOD(Stored, "a rejection that the first release kept as its result gets a record of its own") {
  write(records::result, R"({"format": 1, "outcome": "os-failed", "config": "b", "image": "", "reason": "why"})");
  CHECK_FALSE(records::load_rejection(root));
  records::migrate(root);
  CHECK(records::load_rejection(root).value().reason == "why");

  SECTION("and this release writes no such result") {
    write(records::result, records::encode(records::load_result(root).value()));
    fsops::remove_tree(root, records::rejected);
    records::migrate(root);
    CHECK_FALSE(records::load_rejection(root));
    CHECK(records::load_result(root).value().outcome == Result::Outcome::os_failed);
  }
}

}  // namespace
}  // namespace mcd::store
