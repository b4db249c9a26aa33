#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/accounts/account_decision.hpp"
#include "daemon/plan/accounts/homes.hpp"
#include "daemon/plan/plan.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::plan {

// The accounts' part of a plan. It reads the root's account files, and turns the decision into entries.
class AccountPlan {
 public:
  // Throws ConfigError for an obstacle that the previous config does not share.
  AccountPlan(const fsops::Root& root, const PlanRequest& request);

  // Otherwise it has only core's keys and password, as in a cluster.
  bool manages_all() const { return !asked_.is_core_only; }
  // As it will be.
  std::optional<std::uint32_t> id_of(const std::string& name, bool is_user) const;

  // These two take the target or the previous config.
  std::vector<Home> homes_of(const rendering::MachineConfig& config) const;
  std::vector<Entry> key_entries_of(const rendering::MachineConfig& config) const;
  // The account files, and the home directories that are yet to be made. No config owns those.
  std::vector<Entry> unclaimed_entries() const;

  // The account files must agree with each other, so a repair takes all of them or none.
  bool is_in_scope() const;
  // Whether a repair names something in the home that has this path, which must then be made whole.
  bool is_repaired(const std::string& path) const;
  // Adds the ledger's part, the gaps and the warnings.
  void report_to(Plan& plan) const;

 private:
  void read_files();
  AccountDecision decide(const AccountRequest& asked) const;
  void refuse_new_obstacles() const;
  bool gets_original_back(const std::string& path) const;
  void refuse_to_edit_originals() const;
  std::string spelled_home(const std::string& user, const std::string& home) const;
  bool is_in_var(const Home& home) const;

  const fsops::Root& root_;
  const PlanRequest& request_;
  const rendering::MachineConfig& config_;
  AccountRequest asked_;
  std::map<std::string, std::string> texts_;
  AccountFiles before_;
  AccountDecision decision_;
};

}  // namespace mcd::plan
