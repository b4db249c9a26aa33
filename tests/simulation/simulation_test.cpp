// MCD_SEQUENCES sets how many sequences run, and MCD_SEED the first.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "daemon/lifecycle/phases.hpp"
#include "daemon/runtime/log.hpp"
#include "tests/simulation/sequence.hpp"
#include "tests/support/catch.hpp"

namespace simulation {
namespace {

#ifdef __OPTIMIZE__
constexpr std::uint64_t sequences = 100'000;
#else
constexpr std::uint64_t sequences = 1000;
#endif

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

void run_all(Verdict (*run)(std::uint64_t, bool), std::uint64_t share) {
  const auto first = setting("MCD_SEED", 1);
  const auto count = setting("MCD_SEQUENCES", sequences / share);
  if (count > 1) mcd::log::silence();
  Verdict worst;
  std::map<std::string, int> requests;
  std::map<std::string, int> violations;
  for (auto seed = first; seed < first + count; ++seed) {
    const auto verdict = run(seed, false);
    if (!verdict.violation.empty() && violations[verdict.violation]++ == 0) {
      fmt::print("{}", run(seed, true).trace);
      FAIL_CHECK("seed " << seed << ": " << verdict.violation);
    }
    worst.steps = std::max(worst.steps, verdict.steps);
    worst.reboots = std::max(worst.reboots, verdict.reboots);
    worst.phases_seen |= verdict.phases_seen;
    ++requests[verdict.request];
  }
  for (const auto& [violation, times] : violations) fmt::print("{}: {} times\n", violation, times);
  fmt::print("{} sequences; at most {} steps and {} reboots to heal; {} needed repair, {} retry and {} force\n", count,
             worst.steps, worst.reboots, requests["repair"], requests["retry"], requests["force"]);

  CHECK(violations.empty());
  using mcd::lifecycle::Phase;
  for (const auto phase : {Phase::idle, Phase::interrupted, Phase::os_to_stage, Phase::actions_due, Phase::cleaning_up,
                           Phase::awaiting_reboot, Phase::rebooted, Phase::reverting, Phase::abandoning_os,
                           Phase::on_trial, Phase::going_back}) {
    INFO("a process must have died in phase " << static_cast<int>(phase));
    if (count >= 50'000) CHECK((worst.phases_seen & (1U << static_cast<unsigned>(phase))) != 0);
  }
}

TEST_CASE("from every state a cluster's node reaches Done, and breaks no promise on the way") {
  run_all(run_in_cluster, 1);
}

TEST_CASE("from every state local commands reach a good config, and break no promise on the way") {
  run_all(run_standalone, 2);
}

}  // namespace
}  // namespace simulation
