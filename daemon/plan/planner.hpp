#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/plan/accounts/account_plan.hpp"
#include "daemon/plan/ownership.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/plan/written.hpp"

namespace mcd::plan {

// One run of plan_paths().
class Planner {
 public:
  Planner(const fsops::Root& root, const PlanRequest& request);
  Plan run();

 private:
  using Type = fsops::Type;
  using Known = Ledger::Claim::Original;
  using Rule = DriftPolicy::Rule;
  using Verb = PathChange::Verb;

  // What should be on the disk, in planner.cpp.
  void load_labels();
  void want_entries();
  void want(Entry entry);
  void want_accounts();
  void judge_flaws();
  void want_kernel_arguments();
  void revoke_keys();
  void remove_unless_managed(const std::string& link);
  void claim_units();

  // Whose a difference is, and whether it stays, in planner_drift.cpp.
  bool is_baked(const std::string& path);
  bool has_left_image(const Ownership::Path& owned) const;
  void note_changes_by_image(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
                             Comparison& found);
  bool is_in_scope(const Entry& entry) const;
  bool is_left_to_certificate_sync(const Entry& entry) const;
  bool leaves_alone(const Entry& entry, const Comparison& found, const Ownership::Path* owned) const;
  bool yields_to_image(const Entry& entry, const Comparison& found);
  bool is_left_different(const Entry& entry, const Comparison& found, const Ownership::Path* owned);
  static bool is_from_image(const Comparison& found);
  const Written& written();
  bool was_edited(const std::string& physical, const Ownership::Path& owned, const fsops::Node& node);
  bool destroys_edit(const std::string& physical, const Entry& entry, const Ownership::Path* owned,
                     const Comparison& found);
  void displace(PathChange& change, const fsops::Node& node, bool is_edit);
  bool is_kept_out_of_image(const std::string& path, const std::string& physical);

  // Bringing a wanted path about and saving its original, in planner_claims.cpp.
  std::string target_of_hard_link(const Entry& entry) const;
  static bool holds_a_configs_content(const Entry& entry);
  void converge_to_original_content(const std::string& physical, Entry entry, const Ownership::Path& owned);
  static bool was_emptied(const Ledger::Claim& claim, const fsops::Node& node, const fsops::Node& original);
  std::string_view appended_before(std::string_view appended, const Ownership::Path* owned) const;
  void edit_accounts_beside_append(const std::string& physical, Entry entry);
  std::optional<std::string> content_with(std::string_view appended, const std::string& physical,
                                          const Ownership::Path* owned) const;
  bool save_kept_content(const std::string& physical, const Ownership::Path& owned, fsops::Node node);
  void spare_backup_if_same(const std::string& spelled, const std::string& physical);
  void converge(const std::string& physical, const Entry& entry);
  void note_os_default(const std::string& spelled, Ledger::Claim& claim) const;
  void displace_directory(const std::string& physical, const std::string& spelled, const fsops::Node& node,
                          Ledger::Claim& claim);
  bool was_made_as_a_parent(const std::string& physical) const;
  bool take_over(const std::string& physical, const Entry& entry, const Comparison& found, bool is_replaced);
  bool ledger_may_lag() const;
  bool was_provisioned() const;

  // Giving a path back, in planner_release.cpp.
  void find_originals();
  bool outlasts_config(const std::string& path);
  bool leave_content(const Ownership::Path& owned, const fsops::Node& node, const fsops::Node& source,
                     PathChange change);
  void let_go(const std::string& physical, const Ownership::Path& owned);

  const fsops::Root& root_;
  const PlanRequest& request_;
  const rendering::MachineConfig& config_;
  Resolver resolver_;
  const AccountPlan accounts_;
  const Ownership owned_;
  LastDirectory last_directory_;
  std::optional<fsops::Labels> labels_;
  std::set<std::string> followed_links_;
  std::set<std::string> replaced_links_;
  std::optional<std::set<std::string>> baked_;  // Most plans need not read it.
  std::optional<Written> written_;
  DesiredState appended_account_files_;  // The accounts' entries for files that a config's own entry has too.
  std::map<std::string, Original> restored_;
  std::map<std::string, PathChange> changes_;
  Plan plan_;
};

}  // namespace mcd::plan
