#pragma once

#include <string>
#include <vector>

#include "daemon/lint/merged.hpp"
#include "rendering/fragments/inputs.hpp"

namespace mcd::lint {

// That pool's configs. Says which have no role, and so are in no pool, and when none is the pool's own.
rendering::Selection choose_pool(fragments::Inputs& inputs, const std::string& pool);

// What to merge over a base, which may be null: the configs of `pool`; with none, all of them if they are of one role,
// and else those of the pool that the base is named after. Throws ConfigError when that does not decide.
rendering::Selection choose_for_base(fragments::Inputs& inputs, const std::string& pool, const Base* base);

// Those that bear on a selection: its own configs', and any that may have kept a config out of it.
std::vector<rendering::Diagnostic> problems_of(const fragments::Inputs& inputs, const rendering::Selection& selection);

// Adds every problem of every pool, or of that one. With a base, the selection is merged over it, as a change.
void check_all(fragments::Inputs& inputs, const std::string& pool, const Base* base,
               const std::set<std::string>& storage_overrides);

// Of a config that is about to be applied, beyond what reading it and planning say.
std::vector<rendering::Diagnostic> problems_of_config(rendering::Tree& tree, const rendering::MachineConfig& config);

// Those of these rules, and of the rules that a MachineConfig's annotation names. What someone refuses is no matter of
// opinion, so an error stays.
void drop_silenced(std::vector<rendering::Diagnostic>& problems, const fragments::Inputs& inputs,
                   const std::vector<std::string>& ignored = {});

// By file and line.
void sort_problems(std::vector<rendering::Diagnostic>& problems);

// For a command other than lint: logs the problems for which `refuses` is false, an error among them as a warning, and
// returns the others as one message, which is empty when there are none.
std::string log_problems(std::vector<rendering::Diagnostic> problems, bool (*refuses)(const rendering::Diagnostic&));

}  // namespace mcd::lint
