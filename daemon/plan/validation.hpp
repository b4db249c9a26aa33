#pragma once

#include <functional>
#include <string>

#include "daemon/plan/plan.hpp"

namespace mcd::plan {

enum class Check { paths, paths_and_os };

// The plan of a config against itself, whose findings are every difference from the node, an unfinished transaction
// included. Writes nothing, and needs none of the agent's private records. `next` is a config that is about to be
// applied: its drift policy counts already. `system` is null without ostree.
Plan validate(const fsops::Root& root, os::System* system, const Target& target, Check check = Check::paths_and_os,
              const Config& next = nullptr);

// As that, for a config that the node need not hold. Throws ConfigError for the flaws that the node's own config does
// not share; a wrong hash only warns, as the contents can still be compared. `current` may return null, and is called
// only for a config with a flaw, since reading a second config would double the work.
Plan validate_candidate(const fsops::Root& root, os::System* system, const Target& target,
                        const std::function<Config()>& current);

// Whether `update` ends a finding of `validation`: it wants what the node has, or it replaces or removes what drifted.
bool is_moot(const Finding& finding, const Plan& validation, const Plan& update);

// The words that runbooks search for.
std::string drift_headline(const std::string& config);

// From `from`'s OS to the target's.
os::Transition transition_to(const Target& target, const rendering::OsSpec& from);

}  // namespace mcd::plan
