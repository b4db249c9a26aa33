// What the daemon's course and a command's have in common.
#include "daemon/lifecycle/decision.hpp"

namespace mcd::lifecycle {

using namespace decision;

bool goes_on_through(const Decision& job, const Decision& next) {
  if (is<Validate, Repair, Prepare, ReadPool>(next)) return true;
  if (job.index() != next.index()) return false;
  if (const auto* download = std::get_if<Download>(&job)) return download->request == std::get<Download>(next).request;
  if (const auto* judge = std::get_if<Judge>(&job)) return judge->trial.is_same_as(std::get<Judge>(next).trial);
  if (is<Reexamine>(job)) return true;
  const auto& [hook, target] = std::get<RunHook>(job);
  return hook == std::get<RunHook>(next).hook && target == std::get<RunHook>(next).target;
}

std::optional<Decision> before_commit(const Memory& memory, const std::optional<Decision>& leave_to_disturb,
                                      bool asks_reboot_hooks) {
  const auto& prepared = *memory.prepared;
  if (prepared.needs_download && memory.downloaded != prepared.request) return Download{prepared.request};
  if (leave_to_disturb) return leave_to_disturb;
  const bool asks = asks_reboot_hooks && prepared.needs(rendering::Action::Type::reboot);
  if (asks && !memory.passed_hooks.contains(Hook::before_reboot)) {
    return RunHook{Hook::before_reboot, prepared.request.target};
  }
  return std::nullopt;
}

}  // namespace mcd::lifecycle
