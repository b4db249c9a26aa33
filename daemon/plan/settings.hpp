#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/plan/entry.hpp"
#include "daemon/plan/reboots.hpp"
#include "daemon/plan/windows.hpp"
#include "fsops/root.hpp"

// config.toml. docs/settings.md describes it.
namespace mcd::plan {

// What to do when a managed path drifts.
struct DriftPolicy {
  enum class Rule { degrade, warn, ignore, create_only, repair };

  Rule fallback = Rule::degrade;
  std::map<std::string, Rule> paths;

  // A rule covers its path and all beneath it; the longest wins.
  Rule rule_for(const std::string& path) const;
};

struct HealthPolicy {
  enum class OnFailure { roll_back, report };

  std::optional<std::chrono::milliseconds> timeout;  // The default depends on the node's role.
  std::chrono::milliseconds boot_timeout = std::chrono::minutes(30);
  std::chrono::milliseconds watch = std::chrono::seconds(5);
  std::set<std::string> required;
  std::set<std::string> ignored;
  OnFailure on_failure = OnFailure::roll_back;
};

struct HookPolicy {
  std::chrono::milliseconds timeout = std::chrono::minutes(5);  // Of one run of one program.
  std::chrono::milliseconds degrade_after = std::chrono::hours(1);
};

struct Settings {
  DriftPolicy drift;
  HealthPolicy health;
  HookPolicy hooks;
  std::vector<Window> windows;
  RebootChoice reboot;
  // A fleet may mix releases, so a table or key that this one does not know is only a warning.
  std::vector<std::string> warnings;
  // Those of them that are near misses of a known key, and so no newer release's.
  std::vector<rendering::Diagnostic> mistakes;
};

// Throws ConfigError with the line.
Settings parse_settings(std::string_view text, const std::string& source);

// The config's own copy when it delivers the file, so that editing the policy cannot hide drift. Else the one on disk,
// unless that is `previous`'s and about to go.
Settings load_settings(const fsops::Root& root, const Config& config, const Config& previous);
// For a person's own command. Throws ConfigError, naming --force, with the mistakes of `config`, and of the settings
// that it delivers, which `previous` does not have.
void refuse_new_mistakes(const Config& config, const Config& previous);
// The file on disk. A trial must reach a verdict, so one that is wrong gives the defaults and a warning.
Settings load_settings_or_defaults(const fsops::Root& root);

}  // namespace mcd::plan
