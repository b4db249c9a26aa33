#pragma once

#include <vector>

#include "daemon/plan/plan.hpp"

// The gaps of a config's fields that are not paths.
namespace mcd::plan {

// One for each OS field that the target sets.
std::vector<Gap> gaps_of_os_fields(const Target& target, Gap::Reason reason);

// Adds those that this root's OS cannot carry out, and those that only provisioning can. `system` is null without
// ostree.
void add_field_gaps(const fsops::Root& root, const os::System* system, Plan& plan);

// The gaps in what an update newly asks of the machine. One that Ignition has provisioned may well have what its first
// config asks of provisioning.
std::vector<Gap> gaps_introduced_by(const Plan& plan, bool was_provisioned);

// For a running machine. Throws ConfigError if the update introduces any gap.
void refuse_what_cannot_be_carried_out(const fsops::Root& root, const Plan& plan);

}  // namespace mcd::plan
