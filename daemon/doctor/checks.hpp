#pragma once

#include "daemon/doctor/survey.hpp"

// The survey's larger checks. Each adds to the problems.
namespace mcd::doctor {

// Paths that a local drift policy hides, drop-ins that no config has, and units that have failed.
void check_blind_spots(const host::Machine& machine, Survey& survey);

// These are only for a thorough survey.
void check_backups(const fsops::Root& root, Survey& survey);
void check_kept_edits(const fsops::Root& root, Problems& problems);
// Space, read-only mounts, and whatever else would stop a repair.
void check_mounts(const host::Machine& machine, Survey& survey);
void check_certificates(const fsops::Root& root, Problems& problems);

}  // namespace mcd::doctor
