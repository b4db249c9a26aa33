#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/os/system.hpp"
#include "daemon/plan/coverage/gap.hpp"
#include "daemon/plan/desired.hpp"
#include "daemon/plan/finding.hpp"
#include "daemon/plan/flaws.hpp"
#include "daemon/plan/intent.hpp"
#include "daemon/plan/originals.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/variant.hpp"

namespace mcd::plan {

struct PathChange {
  enum class Verb { create, change, restore, remove };
  Verb verb = Verb::create;
  std::string physical;
  Entry entry;            // Of a path that is given up, only `path`, `role` and `unit` count.
  Original original;      // Of a restore; with no source, a directory gets `entry.metadata` back.
  std::string pattern;    // The backup of a directory that a new one is made from, for its extended attributes.
  std::string linked;     // The physical path of the file that a new hard link shares.
  bool in_place = false;  // Only the owner, the mode and the label change.
  // Whether the SELinux label is wrong, and whether that is all. No service needs a restart for a label.
  enum class Relabel { no, also, only };
  Relabel relabel = Relabel::no;
  bool overwrites_edit = false;
  // The node that may go with no copy, because it holds only what a config or the OS put there. Any other is kept.
  fsops::Node expendable;
};

// "create", "change", "restore" or "delete".
std::string_view to_string(PathChange::Verb verb);

// The first time that a config owns a path.
struct Takeover {
  enum class Record { backup, stamp };
  Record record = Record::backup;
  std::string path;
  std::string physical;
  bool is_replaced = false;
  std::optional<fsops::Metadata> metadata;  // What it had before a config changed it in place.
  std::optional<std::string> content;       // Set if a config has appended to it: the rest.
};

struct PlanRequest {
  Target target;
  std::optional<Target> previous;
  Intent intent;
  // The disk supplies these.
  Ledger ledger;
  DriftPolicy drift_policy;
  bool is_os_image = false;  // The root is an image that is being built.

  // Whether the paths follow upstream's rules.
  bool in_cluster() const;
  bool is_additive() const { return is<intent::Add, intent::FirstBoot>(intent); }
  bool goes_back() const { return is<intent::GoBack>(intent); }
  // The paths that may change, or null for all.
  const std::set<std::string>* only() const;
  bool may_change_os() const {
    const auto& os = target.config->os;
    return previous ? previous->config->os != os || previous->image != target.image : os != rendering::OsSpec();
  }
};

// The difference between a config and the node. Validation and a dry run print it; apply, repair and rollback run it.
struct Plan {
  Target target;
  std::optional<Target> previous;
  DesiredState desired;
  std::set<std::string> consulted_units;  // Those whose files and links decide which links are desired.
  DriftPolicy drift_policy;
  std::vector<Finding> findings;
  Flaws flaws;                      // Each is among the warnings too.
  std::vector<PathChange> changes;  // By physical path.
  std::vector<Gap> gaps;            // What it neither compares nor changes.

  std::vector<Takeover> takeovers;
  std::vector<std::string> given_up;         // Paths whose backups and stamps go.
  std::set<std::string> expendable_backups;  // Those of them whose backups hold nothing that would be lost.
  Ledger ledger;                // As it will be, but for the directories that the transaction makes and prunes.
  bool records_config = false;  // currentconfig must be written.
  bool is_repair = false;       // The actions are advice, and nothing is pending.
  Initiator by = Initiator::command;
  bool is_os_image = false;

  std::optional<os::Transition> os;  // Set when the next boot's deployment must be staged or dropped.
  std::vector<os::Mismatch> os_mismatches;
  rendering::OsSpec provisioned_os;  // What of a first config's OS Ignition may have applied.
  std::vector<rendering::Action> actions;
  std::optional<TrialTerms> trial;  // Unset for an update that is accepted however the node fares.
  // These two are from the settings as they will be, so a config that corrects them can always arrive.
  std::vector<Window> windows;
  RebootChoice reboot;

  std::vector<std::string> warnings;

  DriftPolicy::Rule rule_for(const Entry& entry) const;
  // Adds the findings that the drift policy does not hide, with the severity that it gives them.
  void report(const Entry& entry, const Comparison& found);

  bool keeps_config() const { return previous && same_content(*previous, target); }
  bool is_empty() const { return changes.empty() && !records_config && !os && actions.empty(); }
};

// The paths' part of a plan: all but `records_config`, the OS and the actions. Writes nothing.
Plan plan_paths(const fsops::Root& root, const PlanRequest& request);
// Its changes to the disk, in the terms of a disruption policy.
std::vector<rendering::Change> changes_on_disk(const fsops::Root& root, const Plan& plan);
// As rendering::actions_for, knowing that the agent's own settings, checks and hooks need none.
std::vector<rendering::Action> actions_after(const std::vector<rendering::Change>& changes,
                                             const rendering::DisruptionPolicy& policy);

}  // namespace mcd::plan
