#include "daemon/engine/reporter.hpp"

#include "tests/support/catch.hpp"

namespace mcd::engine {
namespace {

using metrics::Rollback;
namespace decision = lifecycle::decision;

TEST_CASE("each way in which a committed update fails is a rollback") {
  lifecycle::DiskFacts disk;
  disk.last_result = lifecycle::Result{lifecycle::Result::Outcome::failed, {"refused"}};
  disk.trial = lifecycle::Trial{.target = {"testing"}};
  CHECK_FALSE(rollback_in(disk));

  disk.last_result->was_reverted = true;
  CHECK(rollback_in(disk) == Rollback{"refused", Rollback::Cause::apply});
  disk.rejected = lifecycle::Rejection{.target = {"given-up"}};
  CHECK(rollback_in(disk) == Rollback{"given-up", Rollback::Cause::os});
  disk.rejected->cause = lifecycle::Rejection::Cause::health;
  CHECK(rollback_in(disk) == Rollback{"given-up", Rollback::Cause::trial});

  disk = {{.trial = lifecycle::Trial{.stage = lifecycle::Trial::Failed(), .target = {"going-back"}}}};
  CHECK(rollback_in(disk) == Rollback{"going-back", Rollback::Cause::trial});
}

TEST_CASE("a hold lasts until the update moves on or ends") {
  CHECK(hold_at(decision::Hold{}) == metrics::Hold::annotation);
  CHECK(hold_at(decision::RunHook{lifecycle::Hook::before_drain}) == metrics::Hold::before_drain);
  CHECK(hold_at(decision::RunHook{lifecycle::Hook::before_reboot}) == metrics::Hold::before_reboot);

  using decision::Wait;
  for (const auto& step :
       std::vector<lifecycle::Decision>{decision::Validate{}, decision::Prepare{}, decision::Download{},
                                        decision::ReadPool{}, Wait{Wait::For::node}}) {
    CHECK_FALSE(hold_at(step));
  }
  for (const auto& step : std::vector<lifecycle::Decision>{
           decision::Drain{}, decision::Apply{}, decision::Withdraw{}, lifecycle::Blocked{}, decision::Complete{},
           decision::RunHook{lifecycle::Hook::after_update}, Wait{Wait::For::drain}}) {
    CHECK(hold_at(step) == metrics::Hold::nothing);
  }
}

}  // namespace
}  // namespace mcd::engine
