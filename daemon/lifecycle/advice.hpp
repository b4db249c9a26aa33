#pragma once

#include <string>
#include <string_view>

#include "daemon/lifecycle/facts.hpp"

// The words of each reason for which `decide` blocks a node, with the way out.
namespace mcd::lifecycle::advice {

// "annotate the Node with ...=repair"
std::string how_to_request(std::string_view request);

Blocked rejected(const Rejection& rejection);
Blocked given_up(const DiskFacts& disk, const TargetName& target, int failures);
Blocked retry_held(const DiskFacts& disk, const TargetName& target, const PoolFacts& pool);
Blocked local_change(const TargetName& held, const TargetName& desired);
// These two begin with the words of upstream's reasons, which people search for.
std::string os_failed(const TargetName& target, const os::Transition& transition, std::string_view cause);
std::string action_failed(const rendering::Action& action, std::string_view cause);
Blocked no_systemd(const TargetName& target, const std::string& action);

// What an update waits for.
std::string held(const std::string& why);
std::string paused(const TargetName& target);
std::string outside_windows(const TargetName& target, const Closed& closed);
std::string hook_waits(Hook hook, const std::string& objection);
Blocked hook_overdue(Hook hook, const std::string& objection, std::chrono::milliseconds patience);

}  // namespace mcd::lifecycle::advice
