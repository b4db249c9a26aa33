#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/lifecycle/state.hpp"
#include "daemon/plan/paths.hpp"
#include "fsops/root.hpp"

// The update state as files. docs/reliability.md gives the formats. Only the store writes them. Each loader returns
// nothing for a missing file, and throws plan::DamagedRecord for a damaged one or a later format.
namespace mcd::store::records {

inline const std::string pending = paths::own_directory + "/owed.json";
inline const std::string revert = paths::own_directory + "/setback.json";
inline const std::string rejected = paths::own_directory + "/rejected.json";
inline const std::string trial = paths::own_directory + "/trial.json";
inline const std::string result = paths::own_directory + "/result.json";
// The plan that the after-update hooks have yet to get. It is outside the update state: see health/hooks.hpp.
inline const std::string hooked_plan = paths::own_directory + "/after-update.json";
inline const std::string fallback = paths::own_directory + "/fallback";

std::string encode(const lifecycle::PendingUpdate& update);
std::string encode(const lifecycle::Revert& taken_back);
std::string encode(const lifecycle::Rejection& rejection);
std::string encode(const lifecycle::Trial& on_trial);
std::string encode(const lifecycle::Result& last);

std::optional<lifecycle::PendingUpdate> load_pending(const fsops::Root& root);
std::optional<lifecycle::Revert> load_revert(const fsops::Root& root);
std::optional<lifecycle::Trial> load_trial(const fsops::Root& root);
// The config that the files go back to if the pending OS is given up or the trial fails.
std::optional<plan::Target> load_fallback(const fsops::Root& root);
// Losing one of these two costs no more than another try, so one that cannot be read counts as none.
std::optional<lifecycle::Rejection> load_rejection(const fsops::Root& root);
std::optional<lifecycle::Result> load_result(const fsops::Root& root);

// The first release kept a rejection only as its last result. This gives that its own record, under the lock.
void migrate(const fsops::Root& root);

std::string_view to_string(lifecycle::Result::Outcome outcome);
std::string_view stage_of(const lifecycle::Trial& on_trial);

}  // namespace mcd::store::records
