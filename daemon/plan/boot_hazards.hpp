#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"
#include "systemd/verification.hpp"

// What can be told beforehand of a plan that would keep the node from booting, or its trial from being judged. Only
// what the plan itself brings counts. All of it is pure.
namespace mcd::plan {

inline const std::vector<std::string> unit_directories{"/etc/systemd/system", "/usr/local/lib/systemd/system"};
inline const std::string boot_recovery_unit = "mcd-agent-boot-recover.service";
inline const std::string trial_unit = "mcd-agent-trial.service";

// Set if the plan changes anything in those directories. A template is named by an instance.
std::optional<std::set<std::string>> units_changed_by(const Plan& plan);
// The drop-ins that it writes for all services, or for all whose names begin as the judge's does.
std::vector<const Entry*> drop_ins_that_reach_the_judge(const Plan& plan);

// By a new image, or by packages.
bool changes_usr(const Plan& plan);

struct Hazard {
  std::string what;
  bool is_certain = true;  // Otherwise only the new OS can tell.
};

// In kernel arguments, the default target, and the judge's own units.
std::vector<Hazard> hazards_to_the_judge(const Plan& plan);
// Of the unit tree as it is, and as it will be.
std::vector<Hazard> hazards_between(const systemd::Verification& before, const systemd::Verification& after,
                                    const Plan& plan);

}  // namespace mcd::plan
