#pragma once

#include <string>
#include <string_view>
#include <vector>

// The text of unit files and preset files. As in systemd, a line that makes no sense is ignored.
namespace mcd::systemd {

// Values are as written: specifiers are not expanded, and names are not checked.
struct InstallSection {
  // Adds the [Install] section of a unit file, or of its next drop-in.
  void merge(std::string_view text);

  std::vector<std::string> wanted_by;
  std::vector<std::string> required_by;
  std::vector<std::string> upheld_by;
  std::vector<std::string> aliases;
  std::vector<std::string> also;
  std::string default_instance;
};

// The values of a setting that is a list, since the last empty one, which resets it.
std::vector<std::string> values_of(std::string_view text, std::string_view section, std::string_view key);

struct PresetRule {
  enum class Action { enable, disable, ignore };
  Action action = Action::enable;
  std::string pattern;
  std::vector<std::string> instances;
};

std::vector<PresetRule> parse_presets(std::string_view text);

}  // namespace mcd::systemd
